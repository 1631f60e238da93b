import numpy as np
import torch

model = torch.nn.Linear(2, 3)
scores = model(torch.ones(2))
scores.sum().backward()
print(np.mean([scores.sum().item()]), np.array(scores.tolist()), np.zeros(scores.shape))
print(scores.detach().cpu().numpy(), torch.arange(3).numpy())
