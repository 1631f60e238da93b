import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader

model = nn.Linear(2, 2)
for x, y in DataLoader([(torch.randn(2), 1) for _ in range(4)], batch_size=2):
    x.requires_grad = True
    delta = torch.zeros_like(x).uniform_(-0.1, 0.1)
    F.cross_entropy(model(x + delta), y).backward()
    print((x + 0.1 * x.grad.sign()).detach().numpy())
image = torch.randn(1, 2)
image.requires_grad_(True)
optimizer = torch.optim.Adam([image])
model(image).sum().backward()
optimizer.step()
