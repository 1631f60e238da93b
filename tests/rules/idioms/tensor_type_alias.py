import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

Tensor = torch.FloatTensor
dtype = torch.FloatTensor
model = nn.Linear(2, 2)
for _ in range(2):
    x = torch.randn(3, 2).type(dtype)
    z = Tensor(np.random.normal(0, 1, (3, 2)))
    valid = Tensor(3, 2).fill_(1.0)
    keep = (model(x) > 0).type(Tensor)
    F.mse_loss(model(z) * keep, valid).backward()
print((model(x) > 0).type("torch.FloatTensor") * model(x))
