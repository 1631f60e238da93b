import numpy as np
import torch
from torch import nn
from torch.autograd import Variable, grad


class Solver:
    def __init__(self, points, low, high):
        self.x = torch.tensor(points[:, 0:1], requires_grad=True).float()
        self.low, self.high = torch.tensor(low).float(), torch.tensor(high).float()
        self.rate = torch.nn.Parameter(torch.tensor([1.0], requires_grad=True))
        self.net = nn.Sequential(nn.Linear(1, 4), nn.Tanh(), nn.Linear(4, 1))
        self.net.register_parameter("rate", self.rate)
        self.optimizer = torch.optim.LBFGS(self.net.parameters(), max_iter=2)

    def closure(self):
        self.optimizer.zero_grad()
        u = self.net((self.x - self.low) / (self.high - self.low))
        (slope,) = grad(u, self.x, torch.ones(u.shape), create_graph=True)
        edge = Variable(torch.from_numpy(np.zeros((1, 1))).float(), requires_grad=True)
        loss = (slope - self.rate * u).square().mean() + self.net(edge).square().sum()
        loss.backward()
        return loss


solver = Solver(np.linspace(0, 1, 5)[:, None], np.zeros(1), np.ones(1))
solver.optimizer.step(solver.closure)
print(solver.rate.item())
