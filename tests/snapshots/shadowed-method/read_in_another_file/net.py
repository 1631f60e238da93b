from torch import nn


class Net(nn.Module):
    def __init__(self, **options):
        super().__init__()
        self.cuda = options["cuda"]
        self.linear = nn.Linear(2, 1)
        if self.cuda:
            self.linear.cuda()

    def forward(self, x):
        return self.linear(x)
