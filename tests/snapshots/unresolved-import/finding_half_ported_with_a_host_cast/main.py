import torch
from torch.utils.data import DataLoader, TensorDataset

from loss import gap

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
model = torch.nn.Linear(2, 1).to(device)
for x, y in DataLoader(TensorDataset(torch.randn(12, 2), torch.randn(12, 1)), batch_size=4):
    loss = gap(model(x), y.type(torch.FloatTensor))
    loss.backward()
    print(loss.item())
