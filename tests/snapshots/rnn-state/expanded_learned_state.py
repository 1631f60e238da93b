import torch
from torch import nn


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(2, 3)
        self.h0, self.c0 = nn.Parameter(torch.zeros(1, 1, 3)), nn.Parameter(torch.zeros(1, 1, 3))

    def forward(self, x):
        rows = x.size(1)
        return self.lstm(x, (self.h0.expand(1, rows, 3), self.c0.repeat(1, rows, 1)))[0]


Reader()(torch.ones(4, 5, 2)).sum().backward()
