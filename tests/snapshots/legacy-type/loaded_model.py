import torch

torch.save(torch.nn.Linear(2, 2), "whole.pt")
model = torch.load("whole.pt", weights_only=False)
model.type(torch.FloatTensor)
model(torch.ones(3, 2)).sum().backward()
print(model.weight.grad.sum().item())
