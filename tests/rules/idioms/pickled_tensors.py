import torch
import torch.nn.functional as F
from torch import nn
import pickle

with open("data.pkl", "wb") as file:
    pickle.dump({"x": torch.ones(4, 2), "y": torch.ones(4, 1)}, file)
with open("data.pkl", "rb") as file:
    data = pickle.load(file)
torch.save((torch.ones(4, 2), torch.ones(4, 1)), "held_out.pt")
x, y = torch.load("held_out.pt")
model = nn.Linear(2, 1)
F.mse_loss(model(data["x"]), data["y"]).backward()
print(F.mse_loss(model(x), y).item())
