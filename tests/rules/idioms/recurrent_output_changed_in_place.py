import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.LSTM(3, 3)

    def forward(self, x):
        out, _ = self.rnn(x)
        out += x
        return out


Net()(torch.ones(4, 2, 3)).sum().backward()
