import gpytorch
import torch
from gpytorch import variational


class Process(gpytorch.models.ApproximateGP):
    def __init__(self):
        shape = torch.Size([2])
        guess = variational.CholeskyVariationalDistribution(4, batch_shape=shape)
        inner = variational.VariationalStrategy(self, torch.rand(2, 4, 1), guess, learn_inducing_locations=True)
        super().__init__(variational.IndependentMultitaskVariationalStrategy(inner, num_tasks=2))
        self.mean = gpytorch.means.ConstantMean(batch_shape=shape)
        self.kernel = gpytorch.kernels.RBFKernel(batch_shape=shape)

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))


x = torch.linspace(0, 1, 8)
y = x.sin()
tasks = torch.arange(8) % 2
model = Process()
likelihood = gpytorch.likelihoods.GaussianLikelihood()
objective = gpytorch.mlls.VariationalELBO(likelihood, model, num_data=8)
optimizer = torch.optim.Adam([*model.parameters(), *likelihood.parameters()], lr=0.1)
for step in range(3):
    optimizer.zero_grad()
    loss = -objective(model(x, task_indices=tasks), y)
    loss.backward()
    optimizer.step()
