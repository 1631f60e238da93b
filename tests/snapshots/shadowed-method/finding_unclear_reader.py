import weakref

import torch


class Net(torch.nn.Linear):
    def __init__(self):
        super().__init__(2, 1)
        self.cuda = False


net = Net()
net(torch.ones(2)).backward()
if weakref.ref(net)().cuda:
    print("on the GPU")
