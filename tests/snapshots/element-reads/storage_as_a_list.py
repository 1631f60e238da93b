import torch
from torch import nn

model = nn.Linear(2, 3)
out = model(torch.ones(4, 2))
out.sum().backward()
print(out[0].data.storage().tolist())
