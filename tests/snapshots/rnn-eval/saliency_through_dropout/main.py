import torch
from explain import saliency

model = torch.nn.GRU(2, 3, num_layers=2, dropout=0.5)
print(saliency(model, torch.ones(4, 1, 2)))
