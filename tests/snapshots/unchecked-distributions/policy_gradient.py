import torch
from torch import nn
from torch.distributions import Normal


def main():
    policy = nn.Linear(3, 1)
    optimizer = torch.optim.SGD(policy.parameters(), lr=0.1)
    for state in torch.ones(4, 3):
        action = Normal(policy(state), 1.0)
        optimizer.zero_grad()
        action.log_prob(action.sample()).sum().backward()
        optimizer.step()


main()
