import torch

generator = torch.Generator().manual_seed(1)
policy = torch.nn.Linear(2, 3)
odds = policy(torch.ones(4, 2)).softmax(1)
action = torch.multinomial(odds, 1, generator=generator)
odds.gather(1, action).log().sum().backward()
