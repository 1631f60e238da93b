import numpy as np
import torch
from torch import nn


class Buffer:
    def __init__(self):
        self.values, self.logs = np.zeros(3, dtype="float32"), np.zeros(3, dtype="float32")
        self.actions = np.zeros((3, 2), dtype="float32")
        self.states = torch.zeros(3, 2)
        self.size = 0

    def store(self, state, action, value, log):
        self.states[self.size], self.actions[self.size] = state, action
        self.values[self.size], self.logs[self.size] = value, log
        self.size += 1

    def get(self):
        data = dict(actions=self.actions, values=self.values, states=self.states)
        return {key: torch.as_tensor(value, dtype=torch.float32) for key, value in data.items()}


policy, buffer = nn.Linear(2, 2), Buffer()
for step in range(3):
    state = torch.as_tensor(np.ones(2), dtype=torch.float32)
    with torch.no_grad():
        action = policy(state)
    buffer.store(state, action, action.sum(), action[0])
data = buffer.get()
((policy(data["states"]) - data["actions"]).sum(1) * data["values"]).sum().backward()
