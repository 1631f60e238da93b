import torch
from torch import nn


def flatten(model):
    return torch.cat([p.data.view(-1) for p in model.parameters()])


def restore(model, flat):
    at = 0
    for p in model.parameters():
        p.data.copy_(flat[at : at + p.numel()].view(p.size()))
        at += p.numel()


def solve(b):
    x = torch.zeros(b.size())
    for _ in range(2):
        x += 0.1 * (b - x)
    return x


model = nn.Linear(2, 1)
gradients = torch.autograd.grad(model(torch.ones(2)).sum(), model.parameters())
restore(model, flatten(model) + solve(torch.cat([g.view(-1) for g in gradients])))
restore(model, torch.Tensor(flatten(model).double().numpy() * 2))
vector = nn.utils.parameters_to_vector(model.parameters())
nn.utils.vector_to_parameters(vector + torch.randn(3), model.parameters())
model(torch.ones(2)).sum().backward()
