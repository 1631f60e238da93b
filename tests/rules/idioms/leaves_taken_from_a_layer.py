import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import Variable


class Dense(nn.Module):
    def __init__(self, *sizes):
        super().__init__()
        drawn = nn.Linear(*sizes)
        self.weights = Variable(drawn.weight.data, requires_grad=True)

    def forward(self, x):
        return F.linear(x, self.weights)


model = Dense(2, 1)
optimizer = torch.optim.SGD([model.weights], 0.1)
for _ in range(2):
    model(torch.ones(2)).square().sum().backward()
    optimizer.step()
