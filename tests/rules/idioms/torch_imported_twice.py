import torch
import torch.autograd


def powers(x):
    return torch.cat([x**power for power in range(1, 3)], 1)


torch.nn.Linear(2, 1)(powers(torch.randn(4, 1))).sum().backward()
