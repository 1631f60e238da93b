import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, sample):
        super().__init__()
        self.features = nn.Linear(3, 5)
        self.head = nn.Linear(self.features(sample).shape[1], 1)

    def forward(self, x):
        return self.head(self.features(x).tanh())


x = torch.randn(8, 3)
net = Net(x)
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(2):
    optimizer.zero_grad()
    net(x).square().mean().backward()
    optimizer.step()
