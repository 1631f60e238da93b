import torch

model = torch.nn.Linear(2, 1)
print(model.weight.detach().numpy().sum())
pruned = model.weight.detach().numpy().copy()
pruned[pruned < 0] = 0
model(torch.ones(2)).backward()
