import torch
from torch import nn
from torch.autograd.functional import hessian, jacobian
from torch.func import functional_call, vmap

model = nn.Linear(2, 2)
point = torch.ones(2)
print((jacobian(model, point) + torch.eye(2)).numpy())
print(hessian(lambda x: model(x).square().sum(), point).numpy())
fast = {name: p - 0.1 for name, p in model.named_parameters()}
(functional_call(model, fast, torch.ones(2)) * torch.ones(2)).sum().backward()
print(vmap(model)(torch.ones(3, 2)).detach().numpy())
