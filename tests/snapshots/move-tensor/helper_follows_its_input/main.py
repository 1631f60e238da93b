import torch
from masks import causal

model = torch.nn.Linear(3, 3)
causal(model(torch.ones(3, 3))).sum().backward()
print(causal(torch.ones(2, 2)).numpy())
