import torch
from torch import nn


def connectivity():
    weights = torch.randn(2, 2)
    return weights, (weights > 0).float()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(2, 2)
        self.layer.weight.data, self.mask = connectivity()
        self.constrain()

    def constrain(self):
        self.layer.weight.data = self.mask * self.layer.weight.data

    def forward(self, x):
        return self.layer(x)


net = Net()
optimizer = torch.optim.SGD(net.parameters(), 0.1)
for _ in range(2):
    net(torch.ones(2)).sum().backward()
    optimizer.step()
    net.constrain()
