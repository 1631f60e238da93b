import torch
from torch import nn, optim


class Ratings(nn.Module):
    def __init__(self):
        super().__init__()
        self.users = nn.Embedding(4, 2)
        nn.init.normal_(self.users.weight, std=0.1)
        self.optimizer = optim.Adagrad(self.parameters())

    def learn(self, user):
        self.users(user).square().sum().backward()
        self.optimizer.step()


ratings = Ratings()
for user in range(2):
    ratings.learn(torch.tensor([user]))
