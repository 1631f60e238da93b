import io
import json

import torch

model = torch.nn.Linear(*json.load(io.StringIO("[2, 1]")))
torch.save(model.state_dict(), "model.pt")
model.load_state_dict(torch.load("model.pt", "cpu"))
model.load_state_dict(torch.load("model.pt", map_location=lambda storage, tag: storage))
model(torch.ones(2)).backward()
