import torch
from torch import nn
import operator
from functools import reduce

layers = nn.ModuleList(nn.Linear(2, 2) for _ in range(2))
out = reduce(lambda x, layer: layer(x), layers, torch.ones(2))
penalty = reduce(operator.add, [p.norm() for p in layers.parameters()], torch.zeros(1))
(out.sum() + penalty).backward()
print(out.detach().numpy(), penalty.data.numpy())
