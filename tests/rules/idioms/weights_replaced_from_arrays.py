import numpy as np
import torch
from torch import nn

model = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 1))
model[0].weight.data = torch.from_numpy(np.ones((5, 3), dtype="float32"))
model[1].weight = nn.Parameter(torch.full((1, 3), 0.5))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(2):
    model(torch.arange(5)).sum().backward()
    optimizer.step()
    for p in model.parameters():
        p.data += 0.01 * torch.randn(p.shape)
