import torch

model = torch.nn.Linear(2, 1)
model.cuda()
a = torch.ones(2).cuda(non_blocking=True)
b = torch.ones(2, device="cuda")
c = torch.ones(2).to("cuda:0")
d = torch.cuda.FloatTensor([1, 2])
model(a + b + c + d).backward()
