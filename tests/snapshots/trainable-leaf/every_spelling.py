import torch
from torch.autograd import Variable

a = torch.rand(2, requires_grad=True)
b = Variable(torch.randn(2), requires_grad=True)
c = torch.nn.Parameter(torch.randn(2) / 2)
d = torch.randn(2)
d.requires_grad = True
optimizer = torch.optim.SGD([a, b, c, d], lr=0.1)
for step in range(2):
    (a * b + c * d).square().sum().backward()
    optimizer.step()
