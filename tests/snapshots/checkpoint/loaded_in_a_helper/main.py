import torch
from storage import restore

model = torch.nn.Linear(2, 1)
torch.save(model.state_dict(), "model.pt")
restore(model, "model.pt")
model(torch.ones(2)).backward()
