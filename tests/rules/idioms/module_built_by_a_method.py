import numpy as np
import torch
from torch import nn


class Base:
    def __init__(self):
        self.model = self.build()
        self.criterion = nn.BCEWithLogitsLoss(pos_weight=torch.tensor([2.0]))

    def fit(self, batches):
        for batch in batches:
            self.step(*self.prepare(batch)).backward()

    def prepare(self, batch):
        return [torch.from_numpy(part).float() for part in batch]


class Classifier(Base):
    @classmethod
    def create(cls):
        return cls()

    def build(self):
        model = nn.Sequential()
        model.add_module("first", nn.Linear(2, 1))
        return model

    def step(self, x, y):
        return self.criterion(self.model(x), y)


Classifier.create().fit((np.ones((3, 2)), np.ones((3, 1))) for _ in range(2))
