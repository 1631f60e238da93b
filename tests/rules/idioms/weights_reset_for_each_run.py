import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(2, 2), nn.Linear(2, 1)

    def reset_parameters(self):
        self.first.reset_parameters()
        nn.init.xavier_uniform_(self.second.weight)

    def forward(self, x):
        return self.second(self.first(x))


model = Net()
for run in range(2):
    model.reset_parameters()
    optimizer = torch.optim.Adam(model.parameters())
    for step in range(2):
        model(torch.ones(2)).sum().backward()
        optimizer.step()
