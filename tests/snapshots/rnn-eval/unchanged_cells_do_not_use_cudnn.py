import torch

model = torch.nn.GRUCell(2, 3)
model.eval()
model(torch.ones(1, 2)).sum().backward()
