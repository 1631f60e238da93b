import torch
from base import Positioned


class Net(Positioned):
    def __init__(self):
        super().__init__(3)
        self.linear = torch.nn.Linear(3, 1)

    def forward(self, x):
        return self.linear(x + self.positions)


Net()(torch.ones(3)).backward()
