import pickle

import torch


class Net(torch.nn.Linear):
    def __init__(self):
        super().__init__(2, 1)
        self.cuda = False


net = Net()
net(torch.ones(2)).backward()
if pickle.loads(pickle.dumps(net)).cuda:
    print("on the GPU")
