import numpy as np
import torch

model = torch.nn.Linear(2, 1)
(model(torch.ones(2)) / np.sqrt(2) * np.pi).backward()
print(torch.ones(2) * np.array([1.0, 2.0]))
