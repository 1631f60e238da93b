import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


class Node:
    def __init__(self, prior):
        self.prior, self.visits, self.children = prior, 0, {}

    def score(self):
        return self.prior * np.sqrt(self.visits + 1)


net = nn.Linear(2, 3)
root = Node(1.0)
priors = net(torch.FloatTensor([0, 1])).softmax(0).detach()
legal = np.array([1, 0, 1], dtype="float32")
priors = priors * legal
for move, prior in enumerate(priors):
    root.children[move] = Node(prior)
best = np.argmax([child.score() for child in root.children.values()])
F.cross_entropy(net(torch.ones(1, 2)), torch.tensor([best])).backward()
