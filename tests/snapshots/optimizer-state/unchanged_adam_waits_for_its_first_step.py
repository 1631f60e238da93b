import torch


class Net(torch.nn.Linear):
    def __init__(self):
        super().__init__(2, 1)
        self.optimizer = torch.optim.Adam(self.parameters())


net = Net()
net(torch.ones(2)).backward()
net.optimizer.step()
