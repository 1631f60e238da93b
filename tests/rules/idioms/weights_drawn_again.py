import torch
from torch import nn


def reset(module):
    if isinstance(module, nn.Linear):
        module.weight.data.normal_(0, 0.1)
        module.bias.data = torch.randn(module.bias.shape)


def train(model):
    model.apply(reset)
    model(torch.ones(2)).sum().backward()


model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
for trial in range(2):
    train(model)
