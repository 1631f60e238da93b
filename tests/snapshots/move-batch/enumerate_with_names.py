import torch
from torch.utils.data import DataLoader

rows = [(torch.ones(2) * i, torch.ones(1), f"row {i}", torch.tensor(i)) for i in range(4)]
model = torch.nn.Linear(2, 1)
for step, (x, y, names, ids) in enumerate(DataLoader(rows, batch_size=2)):
    (model(x) - y).square().mean().backward()
    print(step, names, ids.tolist())
