import torch
from torch import nn


class Spectral(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.rand(2, dtype=torch.cfloat))

    def forward(self, x):
        spectrum = torch.fft.rfft(x)
        out = torch.zeros(len(x), 3, dtype=torch.cfloat)
        out[:, :2] = spectrum[:, :2] * self.weight
        grid = torch.stack(torch.meshgrid(torch.arange(2.0), torch.arange(4.0), indexing="ij")).sum(0)
        window = torch.hann_window(4)
        return torch.fft.irfft(out * torch.exp(1j * torch.fft.rfftfreq(4))) * window + grid


Spectral()(torch.ones(2, 4)).sum().backward()
