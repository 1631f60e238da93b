import torch


def causal(scores):
    return scores * torch.ones(len(scores), len(scores)).tril()
