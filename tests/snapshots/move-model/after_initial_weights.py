import torch
from torch import nn


def initialise(layer):
    if isinstance(layer, nn.Linear):
        nn.init.normal_(layer.weight)


model = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1))
model.apply(initialise)
optimizer = torch.optim.Adagrad(model.parameters())
criterion = nn.MSELoss()
criterion(model(torch.ones(2)), torch.ones(1)).backward()
optimizer.step()
