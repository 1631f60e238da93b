import math
import matplotlib.pyplot as plt
import torch
from torch import nn


class Process(nn.Module):
    def __init__(self):
        super().__init__()
        self.log_noise = nn.Parameter(torch.tensor(0.0))

    def fit(self, x, y):
        self.x, self.y = x, y
        kernel = torch.exp(-torch.cdist(x, x)) + self.log_noise.exp() * torch.eye(len(x))
        self.alpha = torch.cholesky_solve(y, torch.linalg.cholesky(kernel))
        return y.T @ self.alpha + torch.log(torch.tensor([2 * math.pi]))

    def forward(self, x):
        return torch.exp(-torch.cdist(x, self.x)) @ self.alpha


x = torch.linspace(0, 1, 5)[:, None]
process = Process()
process.fit(x, x.sin()).sum().backward()
mean = process(x).detach().flatten()
plt.fill_between(x.flatten(), mean - 1, mean + 1)
figure, axes = plt.subplots(1, 2)
for axis in axes.flat:
    axis.plot(*torch.stack([mean, mean]))
