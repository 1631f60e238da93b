import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Normal


class Gaussian:
    def __init__(self, mu, rho):
        self.mu, self.rho = mu, rho
        self.unit = Normal(0, 1)

    def sample(self):
        return self.mu + self.rho.exp() * self.unit.sample(self.rho.size())


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.mu = nn.Parameter(torch.Tensor(2, 3).uniform_(-0.2, 0.2))
        self.rho = nn.Parameter(torch.Tensor(2, 3).uniform_(-5, -4))
        self.weight = Gaussian(self.mu, self.rho)
        self.prior = Normal(torch.zeros(1), torch.ones(1))
        self.cost = 0

    def forward(self, x):
        weight = self.weight.sample()
        self.cost = -self.prior.log_prob(weight).sum()
        return F.linear(x, weight)


layer = Layer()
outputs, costs = torch.zeros(2, 4, 2), torch.zeros(2)
for draw in range(2):
    outputs[draw] = layer(torch.ones(4, 3))
    costs[draw] = layer.cost
(outputs.mean() + costs.mean()).backward()
