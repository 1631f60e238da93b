import torch
from data import Ramps

model = torch.nn.Linear(3, 1)
for batch in torch.utils.data.DataLoader(Ramps(), batch_size=2, num_workers=1):
    (model(batch["ramp"]) - batch["slope"]).square().mean().backward()
    print(batch["name"])
