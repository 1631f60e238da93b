import copy

import torch

gru, head = torch.nn.GRU(2, 3), torch.nn.Linear(3, 1)
slow_gru, slow_head = copy.deepcopy(gru), copy.deepcopy(head)
x = torch.ones(4, 1, 2)
(head(gru(x)[0]) - slow_head(slow_gru(x * 2)[0])).square().mean().backward()
