import torch
from torch import nn


class Pair:
    def __init__(self, real, imaginary):
        self.real, self.imaginary = real, imaginary

    def __add__(self, other):
        return Pair(self.real + other.real, self.imaginary + other.imaginary)


model = nn.Linear(2, 2)
total = Pair(model(torch.ones(2)), torch.zeros(2)) + Pair(torch.ones(2), model(torch.ones(2)))
(total.real * total.imaginary).sum().backward()
