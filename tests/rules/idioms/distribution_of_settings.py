import torch
import json

from torch.distributions import Normal, Uniform


class Machine:
    def __init__(self, settings):
        self.prior = Normal(0, settings["spread"])
        self.weights = self.prior.sample((2,)).requires_grad_()
        self.inputs = Uniform(-settings["spread"], settings["spread"])

    def loss(self):
        return (self.inputs.sample((4, 2)) @ self.weights).square().sum() - self.prior.log_prob(self.weights).sum()


machine = Machine(json.loads('{"spread": 2.0}'))
optimizer = torch.optim.SGD([machine.weights], 0.01)
for _ in range(2):
    machine.loss().backward()
    optimizer.step()
