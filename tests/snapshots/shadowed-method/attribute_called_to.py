import torch


class Window(torch.nn.Linear):
    def __init__(self, start, to):
        super().__init__(to - start, 1)
        self.start, self.to = start, to

    def forward(self, x):
        return super().forward(x[self.start : self.to].to(torch.float32))


Window(1, to=3)(torch.arange(4)).backward()
