import numpy as np
import torch
from torch import nn


class Positions(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.table = torch.zeros(10, width)
        self.table.requires_grad = False
        self.table[:, 0::2] = torch.sin(torch.arange(10.0).unsqueeze(1))
        self.scale = torch.sqrt(torch.FloatTensor([width]))
        self.mask = None

    def forward(self, x):
        if self.mask is None:
            self.mask = torch.from_numpy(np.triu(np.ones((len(x), len(x))), k=1).astype("uint8")) == 0
        x = x * self.scale + self.table[: len(x)]
        return (x @ x.T).masked_fill(self.mask == 0, -1e9).softmax(-1)


model = nn.Sequential(nn.Embedding(5, 4), Positions(4))
model(torch.LongTensor([1, 2, 3])).square().sum().backward()
