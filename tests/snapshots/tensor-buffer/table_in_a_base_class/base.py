import torch


class Positioned(torch.nn.Module):
    def __init__(self, length):
        super().__init__()
        self.positions = torch.arange(length).float()
