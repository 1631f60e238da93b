import numpy as np
import torch
from torch import nn


class Walk:
    def reset(self):
        self.position = np.zeros(2)
        return self.position

    def step(self, action):
        action = np.clip(action, -1, 1)
        self.position = self.position + np.asarray(action)
        return self.position, -float(np.abs(self.position).sum())


policy, world = nn.Linear(2, 2), Walk()
log_std = nn.Parameter(torch.zeros(2))
optimizer = torch.optim.Adam([*policy.parameters(), log_std])
state, scores, rewards = world.reset(), torch.Tensor(), []
for _ in range(3):
    choice = torch.distributions.Normal(policy(torch.Tensor(state)), log_std.exp())
    action = choice.sample()
    state, reward = world.step(action)
    scores = torch.cat([scores, choice.log_prob(action).sum().reshape(1)])
    rewards.insert(0, reward)
(-scores * torch.FloatTensor(rewards)).sum().backward()
optimizer.step()
