import pickle

import torch
from torch import nn

prefix = pickle.loads(pickle.dumps(torch.ones(1, 2)))
basis = pickle.loads(pickle.dumps(torch.eye(2)))
model = nn.Linear(3, 2)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(2):
    optimizer.zero_grad()
    rows = torch.cat((prefix, model(torch.randn(4, 3))))
    rows.mm(basis).square().mean().backward()
    optimizer.step()
