import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

model = nn.Linear(3, 2)
labels = np.array([0, 1, 1, 0])
out = model(torch.ones(4, 3))
F.cross_entropy(out, torch.LongTensor(labels)).backward()
_, predicted = out.max(1)
print((predicted.numpy() == labels).mean(), labels[predicted])
table = np.zeros((2, 2))
for truth, guess in zip(labels, predicted):
    table[truth, guess] += 1
scores = np.zeros((4, 2))
for row in range(4):
    scores[row] = out[row].detach()
print(table, scores)
