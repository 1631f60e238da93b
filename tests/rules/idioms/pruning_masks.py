import numpy as np
import torch
from torch import nn

model = nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 1))
masks = {}
for name, p in model.named_parameters():
    limit = np.percentile(abs(p.data.numpy()), 50)
    masks[name] = torch.from_numpy((abs(p.data.numpy()) > limit).astype("float32"))
model(torch.ones(2)).sum().backward()
for name, p in model.named_parameters():
    p.grad.data = torch.from_numpy(np.where(masks[name].numpy() > 0, p.grad.data.numpy(), 0).astype("float32"))
    p.data = torch.from_numpy(p.data.numpy() * masks[name].numpy())
    p.data.mul_(masks[name])
torch.optim.SGD(model.parameters(), 0.1).step()
model(torch.ones(2)).sum().backward()
