"""GPyTorch's GP-LVM with point estimates, trained by Adam on minibatches."""

import gpytorch
import torch
from gpytorch.models.gplvm import BayesianGPLVM, PointLatentVariable
from sklearn.decomposition import PCA

from bcgplvm.linalg import Array


class Model(BayesianGPLVM):
    def __init__(self, start: torch.Tensor, n_columns: int, n_inducing: int = 25) -> None:
        variational = gpytorch.variational
        values = variational.CholeskyVariationalDistribution(n_inducing, torch.Size([n_columns]))
        inducing = start[torch.randperm(len(start))[:n_inducing]].clone()
        strategy = variational.VariationalStrategy(self, inducing, values)
        super().__init__(PointLatentVariable(*start.shape, torch.nn.Parameter(start)), strategy)
        self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())

    def forward(self, X: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
        return gpytorch.distributions.MultivariateNormal(torch.zeros(len(X)), self.kernel(X))


def round_trip(training_rows: Array, new_rows: Array, steps: int = 10_000) -> Array:
    """Fit, place the new rows by their expected log density, and reconstruct them."""
    torch.manual_seed(0)
    Y, new = torch.tensor(training_rows).float(), torch.tensor(new_rows).float()
    start = torch.tensor(PCA(2, whiten=True).fit_transform(training_rows)).float()
    model, noise = Model(start, Y.shape[1]), gpytorch.likelihoods.GaussianLikelihood()
    bound = gpytorch.mlls.VariationalELBO(noise, model, num_data=len(Y))
    adam = torch.optim.Adam([*model.parameters(), *noise.parameters()], lr=0.01)
    for _ in range(steps):
        batch = torch.randperm(len(Y))[:100]
        adam.zero_grad()
        (-bound(model(model.sample_latent_variable()[batch]), Y[batch].T).sum()).backward()
        adam.step()

    model.requires_grad_(False)
    X = model.sample_latent_variable()[torch.cdist(new, Y).argmin(1)].clone().requires_grad_()
    adam = torch.optim.Adam([X], lr=0.01)
    for _ in range(steps // 50):
        adam.zero_grad()
        (-noise.expected_log_prob(new.T, model(X)).sum()).backward()
        adam.step()
    return model(X).mean.detach().T.numpy()
