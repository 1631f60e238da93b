import torch
from torch import nn
import functools
import time


def timed(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        time.time()
        return function(*args, **kwargs)

    return wrapper


class Trainer:
    def __init__(self, **options):
        self.__dict__.update(options)

    @timed
    def step(self, x):
        loss = self.model(x).sum()
        loss.backward()
        return loss.detach().numpy()


print(Trainer(model=nn.Linear(2, 1)).step(torch.ones(2)))
