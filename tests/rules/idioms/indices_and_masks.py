import torch
from torch import nn

model = nn.Linear(2, 3)
labels = torch.randint(3, (4,))
scores = model(torch.ones(4, 2))
hot = torch.eye(3)[labels]
spread = torch.zeros(4, 3).scatter_(1, scores.argmax(1, keepdim=True), 1.0)
picked = scores.index_select(0, torch.randperm(4))[torch.arange(4), labels]
table = torch.arange(3.0)
chosen = table[scores.argmax(1)] + torch.where(scores[:, 0] > 0, torch.tensor(1.0), torch.zeros(4))
((scores * (hot + spread)).sum() + picked.sum() + chosen.sum()).backward()
print(labels[scores[:, 0] > -9].numpy())
