import torch

gru, dense = torch.nn.GRU(1, 3), torch.nn.Linear(1, 3)
x = torch.ones(4, 2, 1, requires_grad=True)
print(torch.autograd.grad(gru(x)[0].sum(), x)[0].sum())
(slope,) = torch.autograd.grad(dense(x).tanh().sum(), x, create_graph=True)
slope.square().sum().backward()
