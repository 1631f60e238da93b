import importlib

import torch

kind = "small"
model = importlib.import_module(f"models.{kind}").Model()
model(torch.ones(2)).sum().backward()
