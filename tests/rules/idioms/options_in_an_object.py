import torch
from torch import nn
import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--width", type=int, default=3)
args = parser.parse_args([])
args.weights = torch.tensor([1.0, 2.0, 3.0])
args.model = nn.Linear(args.width, args.width)


class Config:
    pass


config = Config()
config.__dict__.update(vars(args))
config.offset = torch.ones(3)
(args.model(config.offset) * args.weights).sum().backward()
