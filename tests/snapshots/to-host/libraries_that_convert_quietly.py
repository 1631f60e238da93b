import numpy as np
import torch

model = torch.nn.Linear(2, 3)
scores = model(torch.ones(4, 2))
scores.sum().backward()
scores = scores.detach()
print(np.argmax(scores, axis=1), np.asarray(scores).shape)
print(np.concatenate([scores, np.zeros((1, 3))]).shape)
print(scores.data.numpy().max())
