import torch
import torch.nn.functional as F
from torch import nn
import argparse


class Learner:
    def __init__(self, args):
        self.args = args
        self.net = nn.GRU(2, 3).to(args.device)
        self.head = nn.Linear(3, 1)

    def loss(self, x):
        out, _ = self.net(x.to(self.args.device), torch.zeros(1, 1, 3))
        return F.mse_loss(self.head(out), torch.ones(4, 1, 1))


args = argparse.ArgumentParser().parse_args([])
args.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
Learner(args).loss(torch.ones(4, 1, 2)).backward()
