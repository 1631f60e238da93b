import torch
from torch import nn


class Machine:
    def __init__(self, visible, hidden):
        self.weights = torch.randn(visible, hidden) * 0.1
        self.layer = nn.Linear(hidden, 1)

    def __call__(self, v):
        return self.layer(torch.bernoulli(torch.sigmoid(v @ self.weights)))

    def __getitem__(self, index):
        return self.weights[index]


machine = Machine(3, 2)
machine(torch.ones(4, 3)).sum().backward()
print(machine[0].numpy())
