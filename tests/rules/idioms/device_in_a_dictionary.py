import torch
from torch import nn

config = {"device": "cpu", "width": 2}
model = nn.Linear(config["width"], 1).to(config["device"])
(model(torch.ones(2).to(config["device"])) + torch.ones(1)).sum().backward()
