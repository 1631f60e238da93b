import math
import numpy as np
import torch
import torch.nn.functional as F

x_train, y_train = map(torch.tensor, (np.ones((6, 3), dtype="float32"), np.arange(6) % 2))
weights = torch.randn(3, 2) / math.sqrt(3)
weights.requires_grad_()
bias = torch.zeros(2, requires_grad=True)
for start in range(0, 6, 2):
    F.cross_entropy(x_train[start : start + 2] @ weights + bias, y_train[start : start + 2]).backward()
    with torch.no_grad():
        weights -= 0.1 * weights.grad
        bias -= 0.1 * bias.grad
