import pandas as pd
import torch
from torch import nn

frame = pd.DataFrame({"a": [1.0, 2.0, 3.0], "b": [2.0, 1.0, 0.0]})
data = frame.values
mean, spread = data.mean(axis=0), data.std(axis=0)
model = nn.Linear(2, 2)
out = model(torch.tensor((data - mean) / spread, dtype=torch.float32))
out.sum().backward()
print(out.detach() * spread + mean)
