import torch

gru, x = torch.nn.GRU(3, 3), torch.ones(4, 2, 3)
out, _ = gru(x)
out = out + x
out *= 2
out.sum().backward()
with torch.no_grad():
    guess, _ = gru(x)
    guess += x
