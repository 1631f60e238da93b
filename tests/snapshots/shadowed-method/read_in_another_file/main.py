from argparse import Namespace

import torch
from net import Net

args = Namespace(cuda=torch.cuda.is_available())
net, x = Net(cuda=args.cuda), torch.ones(2)
if net.cuda:
    x = x.cuda()
net(x).backward()
