import torch
from torch import nn


class Config:
    device = "cpu"
    width = 2


model = nn.Linear(Config.width, 1).to(Config.device)
(model(torch.ones(2).to(Config.device)) + torch.ones(1)).sum().backward()
