import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(2, 3)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        out, _ = self.lstm(x)
        return self.relu(out)


Net()(torch.ones(4, 1, 2)).sum().backward()
