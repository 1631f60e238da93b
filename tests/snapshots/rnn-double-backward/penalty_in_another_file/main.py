import torch
from penalty import slope_penalty

critic = torch.nn.GRU(1, 3)
slope_penalty(critic, torch.randn(4, 2, 1)).backward()
