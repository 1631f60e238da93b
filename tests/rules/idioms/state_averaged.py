import numpy as np
import torch
from torch import nn

models = [nn.Linear(2, 1) for _ in range(2)]
for model in models:
    model(torch.ones(2)).sum().backward()
total = {name: torch.zeros(value.shape) for name, value in models[0].state_dict().items()}
for model in models:
    for name, value in model.state_dict().items():
        total[name] += value / 2
models[0].load_state_dict(total)
np.savez("weights.npz", **{name: value.numpy() for name, value in total.items()})
