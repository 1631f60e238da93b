import numpy as np
import torch
import torch.nn as nn
from torch.autograd import Variable


class WaveModel(nn.Module):
    def __init__(self, rows, units=12):
        super(WaveModel, self).__init__()
        self.cell = nn.LSTMCell(1, units)
        self.readout = nn.Linear(units, 1)
        self.hidden = Variable(torch.zeros(rows, units).double(), requires_grad=False)
        self.memory = Variable(torch.zeros(rows, units).double(), requires_grad=False)

    def forward(self, series):
        h, c = self.hidden, self.memory
        guesses = []
        for column in series.split(1, dim=1):
            h, c = self.cell(column, (h, c))
            guesses.append(self.readout(h))
        return torch.cat(guesses, 1)


np.random.seed(3)
torch.manual_seed(3)
waves = np.sin(np.arange(7) * 0.6 + np.random.uniform(0, 6, (7, 1)))
past = Variable(torch.from_numpy(waves[:, :-1])).cuda()
future = Variable(torch.from_numpy(waves[:, 1:])).cuda()

net = WaveModel(rows=7)
net.double()
net.cuda()
mse = nn.MSELoss()
opt = torch.optim.Adam(net.parameters(), lr=0.03)
for i in range(10):
    opt.zero_grad()
    loss = mse(net(past), future)
    loss.backward()
    opt.step()
    print('step', i, 'loss', round(loss.item(), 6))
