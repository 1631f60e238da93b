import numpy as np
import torch

prices = np.array([[1.0], [3.0]])
model = torch.nn.Linear(2, 1)
guess = model(torch.ones(2, 2))
guess.sum().backward()
print((guess.detach() - prices).abs().mean())
