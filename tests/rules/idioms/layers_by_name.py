import torch
from torch import nn
import sys


class Net(nn.Module):
    def __init__(self, cell):
        super().__init__()
        self.rnn = getattr(nn, cell)(2, 3)
        for depth in range(2):
            setattr(self, f"layer{depth}", nn.Linear(3, 3))

    def forward(self, x):
        x, _ = self.rnn(x, torch.zeros(1, x.size(1), 3))
        for depth in range(2):
            x = getattr(self, f"layer{depth}")(x) + torch.ones(3)
        return x


model = getattr(sys.modules[__name__], "Net")("GRU")
optimizer = getattr(torch.optim, "Adam")(model.parameters())
model(torch.ones(4, 1, 2)).sum().backward()
optimizer.step()
