import numpy as np
import torch
from metrics import spread

model = torch.nn.Linear(2, 3)
scores = model(torch.ones(2))
scores.sum().backward()
print(spread(scores.detach()), spread(np.arange(3.0)), spread([1, 2]))
