import numpy as np
import torch
from torch import nn
from scipy.integrate import solve_ivp
from scipy.optimize import minimize

model = nn.Linear(2, 2)
model(torch.ones(2)).sum().backward()


def field(t, state):
    return model(torch.tensor(state, dtype=torch.float32)).data.numpy()


def cost(state):
    return model(torch.Tensor(state)).square().sum().detach()


print(solve_ivp(field, (0, 0.1), np.ones(2)).y[:, -1])
print(minimize(fun=cost, x0=np.ones(2), options={"maxiter": 1}).nit)
