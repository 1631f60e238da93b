import torch
from torch import nn

features = {}


def keep(module, inputs, output):
    features["hidden"] = output.detach()


model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
model[0].register_forward_hook(keep)
mask = torch.tensor([[1.0, 0.0]])
model[1].weight.register_hook(lambda gradient: gradient * mask)
model(torch.ones(2)).sum().backward()
print(features["hidden"].numpy())
