import torch


class Scaled(torch.nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.linear = torch.nn.Linear(3, 1)
        self.scale = scale

    def forward(self, x):
        return self.linear(x * self.scale)


schedule = torch.ones(3)
model = Scaled(schedule)
for step in range(2):
    model(torch.ones(3)).backward()
    schedule.mul_(0.5)
