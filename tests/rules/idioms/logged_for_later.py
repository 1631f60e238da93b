import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn
import csv
import json

model = nn.Linear(2, 1)
log, best, total = [], float("inf"), 0
for step in range(3):
    loss = model(torch.ones(2)).square().sum()
    loss.backward()
    total += loss.data
    best = min(best, loss.detach())
    log.append((step, loss.detach(), {"best": best}))
steps, losses, extra = zip(*log)
plt.plot(steps, losses)
plt.axhline(best)
print(np.log(total / 3), json.dumps(float(best)))
np.savetxt("losses.txt", [entry[1] for entry in log])
