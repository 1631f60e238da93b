import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        layers = [nn.Linear(2, 2), nn.Tanh()]
        self.body = nn.Sequential(*layers)
        self.heads = nn.ModuleList([nn.Linear(2, 1) for _ in range(2)])
        self.squashes = [nn.Tanh(), nn.Sigmoid()]

    def forward(self, x):
        return sum(squash(head(self.body(x))) for head, squash in zip(self.heads, self.squashes))


Net()(torch.ones(2)).backward()
