import torch

encoder = torch.nn.Linear(2, 3)
mean = encoder(torch.ones(2))
(mean + torch.randn_like(mean)).square().sum().backward()
