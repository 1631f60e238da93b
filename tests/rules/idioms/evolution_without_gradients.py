import copy
import numpy as np
import torch
from torch import nn

population = [nn.Linear(2, 1) for _ in range(3)]
for generation in range(2):
    scores = [net(torch.ones(2)).item() for net in population]
    parent = population[int(np.argmax(scores))]
    population = [copy.deepcopy(parent) for _ in range(3)]
    for child in population:
        for p in child.parameters():
            p.data += torch.from_numpy(np.random.randn(*p.shape)).float()
print(max(scores))
