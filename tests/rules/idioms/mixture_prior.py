import torch
from torch import nn
import torch.distributions as D


class Flow(nn.Module):
    def __init__(self, prior):
        super().__init__()
        self.prior, self.layer = prior, nn.Linear(2, 2)

    def forward(self, x):
        return self.prior.log_prob(self.layer(x))


target = D.MixtureSameFamily(D.Categorical(torch.ones(2)), D.Independent(D.Normal(torch.randn(2, 2), torch.ones(2, 2)), 1))
flow = Flow(D.MultivariateNormal(torch.zeros(2), torch.eye(2)))
x = target.sample((4,))
posterior = D.Normal(flow.layer(x), 1.0)
divergence = D.kl_divergence(posterior, D.Normal(0, 1)).sum() + D.kl_divergence(posterior, D.Normal(torch.zeros(2), 2.0)).sum()
(divergence - flow(x).sum() - target.log_prob(flow.layer(x)).sum()).backward()
