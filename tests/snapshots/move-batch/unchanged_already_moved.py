import torch
from torch.utils.data import DataLoader, TensorDataset

device = "cuda" if torch.cuda.is_available() else "cpu"
loader = DataLoader(TensorDataset(torch.ones(4, 2), torch.ones(4, 1)), batch_size=2)
model = torch.nn.Linear(2, 1).to(device)
print(sum(y.sum() for _, y in loader))
for x, y in loader:
    (model(x.to(device)) - y.to(device)).square().mean().backward()
