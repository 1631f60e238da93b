import torch
from torch import nn
from dataclasses import dataclass, field


@dataclass
class Scaling:
    low: torch.Tensor = field(default_factory=lambda: torch.zeros(2))
    high: torch.Tensor = torch.ones(2)


class Net(nn.Module):
    KERNEL = torch.tensor([[1.0, -1.0], [0.5, 0.5]])

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(2, 2)

    def forward(self, x, shift=torch.ones(2)):
        return self.layer(x) @ Net.KERNEL + shift


scaling = Scaling()
((Net()(torch.ones(2)) - scaling.low) * scaling.high).sum().backward()
