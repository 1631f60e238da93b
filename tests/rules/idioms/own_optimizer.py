import torch
from torch import nn


class Langevin(torch.optim.Optimizer):
    def __init__(self, params, lr):
        super().__init__(params, dict(lr=lr))

    def step(self):
        for group in self.param_groups:
            for p in group["params"]:
                state = self.state[p]
                if not state:
                    state["momentum"] = torch.zeros(p.size())
                state["momentum"].mul_(0.9).add_(p.grad.data)
                p.data.add_(-group["lr"] * state["momentum"] + 0.01 * torch.randn(p.size()))


model = nn.Linear(2, 1)
optimizer = Langevin(model.parameters(), 0.1)
for _ in range(2):
    model(torch.ones(2)).sum().backward()
    optimizer.step()
for group in torch.optim.SGD(model.parameters(), 0.1).param_groups:
    print([p.data.numpy() for p in group["params"]])
