import copy
import random
import torch
import torch.nn.functional as F
from torch import nn
from collections import deque, namedtuple

Step = namedtuple("Step", "state action reward following")
memory = deque(maxlen=20)
net = nn.Sequential(nn.Linear(2, 4), nn.ReLU(), nn.Linear(4, 2))
target = copy.deepcopy(net)


def act(state):
    if random.random() < 0.5:
        return torch.tensor([[random.randrange(2)]])
    return net(state).max(1)[1].view(1, 1)


for step in range(8):
    state = torch.FloatTensor([[step, 1.0]])
    memory.append(Step(state, act(state), torch.tensor([1.0]), None if step % 3 == 0 else state + 1))
batch = Step(*zip(*random.sample(memory, 6)))
alive = torch.tensor(tuple(map(lambda s: s is not None, batch.following)), dtype=torch.bool)
values = torch.zeros(6)
values[alive] = target(torch.cat([s for s in batch.following if s is not None])).max(1)[0].detach()
chosen = net(torch.cat(batch.state)).gather(1, torch.cat(batch.action))
F.smooth_l1_loss(chosen[:, 0], values + torch.cat(batch.reward)).backward()
