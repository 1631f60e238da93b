import torch
from torch import nn


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, y):
        ctx.save_for_backward(x)
        ctx.other = y
        return torch.from_numpy(x.detach().numpy() ** 2) + y

    @staticmethod
    def backward(ctx, gradient):
        (x,) = ctx.saved_tensors
        return torch.from_numpy(2 * x.detach().numpy() * gradient.numpy()), torch.ones(ctx.other.shape)


square = Square.apply
first, second = nn.Linear(2, 2), nn.Linear(2, 2)
square(first(torch.ones(2)), second(torch.ones(2))).sum().backward()
