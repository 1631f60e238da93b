import torch
from torch import nn
from torch.distributions import Normal

policy = nn.Linear(3, 1)


def loss(state):
    return Normal(policy(state), 1.0).entropy().sum() + policy(state).sum()


for state in torch.ones(4, 3):
    try:
        loss(state).backward()
    except ValueError:
        print("skipped a step that diverged")
