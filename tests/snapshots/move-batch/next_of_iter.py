import torch
from torch.utils.data import DataLoader, TensorDataset

loader = DataLoader(TensorDataset(torch.ones(4, 2), torch.ones(4, 1)), batch_size=2)
model = torch.nn.Linear(2, 1)
x, y = next(iter(loader))
(model(x) - y).square().mean().backward()
