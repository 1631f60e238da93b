import torch
from torch import nn
import pickle

model = nn.Linear(2, 1)
model(torch.ones(2)).sum().backward()
torch.save(model, "model.pt")
again = torch.load("model.pt", weights_only=False)
print(again(torch.ones(2)).detach().numpy())
twin = pickle.loads(pickle.dumps(model))
print(twin(torch.ones(2)).detach().numpy())
