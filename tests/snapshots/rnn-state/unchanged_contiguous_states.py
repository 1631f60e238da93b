import torch

encoder, decoder = torch.nn.GRU(2, 3, num_layers=2), torch.nn.GRU(2, 3)
x = torch.ones(5, 4, 2).transpose(0, 1)
_, state = encoder(x)
first, _ = decoder(x, state[:1])
second, _ = decoder(x, state[1:].transpose(0, 1).contiguous().view(1, 5, 3))
(first + second).sum().backward()
