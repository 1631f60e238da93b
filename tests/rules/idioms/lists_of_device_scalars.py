import random
import numpy as np
import torch
from torch import nn

model = nn.Linear(2, 3)
scores = model(torch.ones(4, 2))
best = torch.tensor([row.max() for row in scores])
pairs = torch.Tensor([[row[0], row[1]] for row in scores])
(scores.sum(1) * best + pairs.sum(1)).sum().backward()
rows = np.array([row.detach() for row in scores])
print(rows.shape, np.random.choice(3, p=scores[0].softmax(0).detach().double() / scores[0].softmax(0).detach().double().sum()))
print(np.where(scores[:, 0] > -9)[0], sorted(scores[0].detach())[0].numpy())
