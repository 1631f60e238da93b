import torch


class Scaled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(3, 1)
        self.scale = torch.linspace(1, 2, 3)

    def forward(self, x):
        return self.linear(x * self.scale)


model = Scaled()
model(torch.ones(3)).backward()
print(len(list(model.buffers())))
