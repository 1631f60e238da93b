import torch
from torch import nn


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.core = nn.GRU(3, 2)

    def forward(self, x):
        return self.core(x)[0]


model, x = nn.Sequential(Encoder(), nn.Linear(2, 1)), torch.ones(4, 3)
model(x).sum().backward()
print(torch.func.jvp(model, (x,), (x,)))
