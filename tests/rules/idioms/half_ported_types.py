import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import Variable

use_cuda = torch.cuda.is_available()
FloatTensor = torch.cuda.FloatTensor if use_cuda else torch.FloatTensor
model = nn.Linear(2, 2)
if use_cuda:
    model.cuda()
out = model(Variable(FloatTensor([[1.0, 2.0]])))
F.mse_loss(out, Variable(torch.zeros(1, 2))).backward()
print(out.data.numpy())
