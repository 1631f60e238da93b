import torch

model = torch.nn.Linear(2, 1)
model(torch.ones(2).type(torch.float32)).type(torch.float64).backward()
print(torch.arange(3).type(torch.FloatTensor).mean(), torch.FloatTensor([1, 2]))
