import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from sklearn.metrics import accuracy_score, confusion_matrix
from torch.utils.data import DataLoader, TensorDataset

model = nn.Linear(2, 2)
guesses, truths, stacked = [], [], torch.empty(0, 2)
right = torch.zeros(2)
for i, data in enumerate(DataLoader(TensorDataset(torch.randn(6, 2), torch.arange(6) % 2), 3), 0):
    out = model(data[0])
    F.cross_entropy(out, data[1]).backward()
    guesses.extend(out.argmax(1))
    truths += list(data[1])
    stacked = torch.cat((stacked, out.data))
    for guess, truth in zip(out.argmax(1), data[1]):
        right[truth] += guess == truth
print(accuracy_score(truths, guesses), confusion_matrix(truths, guesses), np.argmax(stacked, 1), right.numpy())
