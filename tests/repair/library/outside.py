"""A library that lies outside the programs of these tests, so that no analysis can read it."""

import numpy as np
import torch
from torch import nn

LEVEL = torch.ones(4)


class Options:
    def __init__(self, **values):
        vars(self).update(values)


class AttributeDict(dict):
    __getattr__ = dict.__getitem__
    __setattr__ = dict.__setitem__


class Registry(dict):
    def register(self, cls):
        self[cls.__name__] = cls
        return cls

    def build(self, name):
        return self[name]()


class Scaled(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner, self.scale = inner, nn.Parameter(torch.ones(1))

    def forward(self, x):
        return self.inner(x) * self.scale


class Regressor(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 1)

    def forward(self, batch):
        return (self.layer(torch.cat(batch["views"], 1)) - batch["y"]).square().mean()


class Meter:
    def __init__(self):
        self.values = []

    def add(self, value):
        self.values.append(value)

    def mean(self):
        return np.mean(self.values)


def call(function, *arguments):
    return function(*arguments)


def raise_level():
    LEVEL.add_(1)


def noise(*shape):
    return torch.randn(*shape)


def variable(*shape):
    return torch.randn(*shape, requires_grad=True)


def batch():
    return {"views": [torch.randn(5, 2), torch.randn(5, 2)], "y": torch.randn(5, 1), "name": "one"}


def loader(dataset):
    return torch.utils.data.DataLoader(dataset, batch_size=4, num_workers=1)


def mlp():
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))


def lstm():
    return nn.LSTM(3, 4, num_layers=2, dropout=0.5).eval()


def initialise(model):
    for weight in model.parameters():
        nn.init.normal_(weight)


def prior():
    return torch.distributions.Normal(torch.zeros(2), torch.ones(2))


def error(a, b):
    return float(np.abs(np.asarray(a) - np.asarray(b)).mean())


def probe(model):
    return model(torch.ones(1, 4)).item()
