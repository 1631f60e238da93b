import torch
from torch import nn


class Grower(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(2, 2)])
        self.scale = None

    def grow(self):
        self.layers.append(nn.Linear(2, 2))
        self.scale = nn.Parameter(torch.ones(2))
        self.register_buffer("seen", torch.zeros(2))

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x if self.scale is None else x * self.scale + self.seen


model = Grower()
for _ in range(2):
    model(torch.ones(2)).sum().backward()
    model.grow()
