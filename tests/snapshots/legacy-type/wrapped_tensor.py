import torch

maker, critic = torch.nn.Linear(2, 3), torch.nn.Linear(3, 1)
fake = maker(torch.ones(2))
critic(torch.FloatTensor(fake.data)).backward()
