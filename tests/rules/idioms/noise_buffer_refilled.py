import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import Variable

generator, critic = nn.Linear(2, 3), nn.Linear(3, 1)
noise, label = torch.FloatTensor(4, 2), torch.FloatTensor(4, 1)
one = torch.FloatTensor([1])
for _ in range(2):
    noise.resize_(4, 2).normal_(0, 1)
    label.fill_(1)
    fake = generator(Variable(noise))
    F.binary_cross_entropy_with_logits(critic(fake), label).backward(retain_graph=True)
    critic(fake).mean(0).backward(one * -1)
    for p in critic.parameters():
        p.data.clamp_(-0.1, 0.1)
