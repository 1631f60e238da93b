import torch


def repeatable(seed):
    torch.manual_seed(seed)
    torch.use_deterministic_algorithms(True)
