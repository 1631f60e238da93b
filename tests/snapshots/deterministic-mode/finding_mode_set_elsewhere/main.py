import torch
import torch.nn.functional as F
from seeds import repeatable

repeatable(0)
conv = torch.nn.Conv2d(1, 2, 3)
F.adaptive_avg_pool2d(conv(torch.ones(1, 1, 9, 9)), 2).sum().backward()
