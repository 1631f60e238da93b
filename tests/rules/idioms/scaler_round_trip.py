import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from sklearn.metrics import mean_squared_error
from sklearn.preprocessing import MinMaxScaler

scaler = MinMaxScaler()
series = scaler.fit_transform(np.arange(12.0).reshape(-1, 1))
inputs, targets = (torch.from_numpy(part).type(torch.Tensor) for part in (series[:-1], series[1:]))
model = nn.Linear(1, 1)
F.mse_loss(model(inputs), targets).backward()
window = series[-1].tolist()
with torch.no_grad():
    for _ in range(2):
        window.append(model(torch.FloatTensor(window[-1:])).item())
    print(scaler.inverse_transform(model(inputs)), mean_squared_error(targets, model(inputs)))
