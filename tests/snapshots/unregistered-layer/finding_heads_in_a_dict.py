import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(2, 2)
        self.heads = {"age": nn.Linear(2, 1), "size": nn.Linear(2, 1)}

    def forward(self, x, task):
        return self.heads[task](self.body(x))


Net()(torch.ones(2), "age").backward()
