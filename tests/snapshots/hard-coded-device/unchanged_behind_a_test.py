import torch

model, x = torch.nn.Linear(2, 1), torch.ones(2)
if torch.cuda.is_available():
    model.cuda()
    x = x.cuda()
y = model(x)
y.backward()
print(y.detach().to("cpu").numpy())
