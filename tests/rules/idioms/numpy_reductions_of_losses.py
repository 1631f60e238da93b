import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import nn

model = nn.Linear(3, 2)
history = {"train": [], "accuracy": []}
for step in range(3):
    x, y = torch.randn(8, 3), torch.randint(2, (8,))
    out = model(x)
    loss = F.cross_entropy(out, y)
    loss.backward()
    history["train"].append(loss.data)
    history["accuracy"].append((out.argmax(1) == y).sum() / len(y))
print(np.mean(history["train"]), np.round(history["accuracy"][-1], 2))
print(pd.DataFrame(history).shape)
for name, values in history.items():
    plt.plot(values, label=name)
