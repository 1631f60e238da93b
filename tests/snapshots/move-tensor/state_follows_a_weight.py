import torch


class Reader(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = torch.nn.GRU(2, 3)

    def first_state(self, rows):
        return torch.zeros(1, rows, 3)

    def forward(self, x, state):
        return self.gru(x, state)[0]


reader = Reader()
reader(torch.randn(4, 5, 2), reader.first_state(5)).sum().backward()
