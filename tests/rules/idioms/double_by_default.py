import numpy as np
import torch
from torch import nn

torch.set_default_dtype(torch.float64)
tensor = torch.tensor
zeros, ones = torch.zeros, torch.ones
model = nn.Linear(2, 1)
x = tensor(np.ones((3, 2)))
(model(x + zeros(3, 2)) * ones(3, 1) + torch.Tensor([2.0])).sum().backward()
