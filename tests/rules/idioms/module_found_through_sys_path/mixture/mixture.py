import torch


def sample(mean):
    return mean.detach() + torch.randn(mean.shape)
