import torch


class Options:
    def __init__(self):
        self.cuda, self.to = True, 2


torch.nn.Linear(Options().to, 1)(torch.ones(2)).backward()
