import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, **kind):
        super().__init__()
        self.kind = kind
        self.layer = nn.Linear(2, 2, **kind)

    def forward(self, x):
        return self.layer(x) + torch.ones(2, **self.kind) + torch.zeros(*x.shape)


Net(dtype=torch.float32)(torch.ones(3, 2)).sum().backward()
