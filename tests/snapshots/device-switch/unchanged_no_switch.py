import argparse

import torch

parser = argparse.ArgumentParser()
parser.add_argument("--width", type=int, default=2)
args = parser.parse_args()
model = torch.nn.Linear(args.width, 1)
model(torch.ones(args.width)).backward()
