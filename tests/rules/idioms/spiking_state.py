import torch
from torch import nn


class Neurons(nn.Module):
    def __init__(self):
        super().__init__()
        self.synapses = nn.Linear(2, 3)
        self.reset(1)

    def reset(self, batch):
        self.state = {"voltage": torch.zeros(batch, 3), "trace": [torch.zeros(batch, 3)]}

    def forward(self, x):
        self.state["voltage"] = 0.9 * self.state["voltage"] + self.synapses(x) + self.state["trace"][-1]
        spikes = torch.zeros(x.size(0), 3)
        spikes[self.state["voltage"] > 0] = 1.0
        self.state["trace"].append(spikes)
        return self.state["voltage"]


neurons = Neurons()
neurons(torch.ones(1, 2))
neurons.reset(4)
sum(neurons(torch.ones(4, 2)).sum() for _ in range(3)).backward()
