import torch


class Scale(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.randn(2))

    def forward(self, x):
        return x * self.gain


Scale()(torch.ones(2)).sum().backward()
