import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(1, 2, 3)
        self.head = nn.Linear(self.features(torch.zeros(1, 1, 6)).shape[1], 1)

    def features(self, x):
        x = self.conv(x + torch.ones(x.shape))
        return x.flatten(1)

    def forward(self, x):
        return self.head(self.features(x))


Net()(torch.ones(2, 1, 6)).sum().backward()
