import torch
from torch import nn


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        self.core = nn.Transformer(4, 2, 1, 1, 8, dropout=0.0)

    def forward(self, source, target):
        mask = self.core.generate_square_subsequent_mask(len(target))
        other = nn.Transformer.generate_square_subsequent_mask(len(source))
        return self.core(source, target, src_mask=other, tgt_mask=mask)


Translator()(torch.ones(3, 1, 4), torch.ones(2, 1, 4)).square().sum().backward()
