import torch


class Centred(torch.nn.Linear):
    def __init__(self):
        super().__init__(2, 1)
        self.mean = torch.zeros(2)  # updated in training

    def forward(self, x):
        self.mean = 0.9 * self.mean + 0.1 * x.mean(0)
        return super().forward(x - self.mean)


model = Centred()
for step in range(2):
    model(torch.randn(3, 2)).sum().backward()
print(list(model.state_dict()))
