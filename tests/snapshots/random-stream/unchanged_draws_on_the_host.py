import torch

model = torch.nn.Linear(2, 1)
model(torch.randn(4, 2)[torch.randperm(4)]).sum().backward()
print(torch.rand_like(torch.ones(2)))
