import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

teacher, student = nn.Linear(2, 2), nn.Linear(2, 2)
x = torch.randn(8, 2)
with torch.no_grad():
    soft = teacher(x)
for inputs, wanted in DataLoader(TensorDataset(x, soft), batch_size=4, num_workers=1):
    F.mse_loss(student(inputs), wanted).backward()
