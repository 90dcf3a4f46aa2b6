"""The GP-LVM in GPyTorch's quickest form: every column shares one factorisation."""

import math
from typing import Any

import gpytorch
import torch
from gpytorch.kernels import InducingPointKernel, RBFKernel, ScaleKernel
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from bcgplvm.linalg import Array


class Model(gpytorch.Module):
    """The exact likelihood, or Titsias's bound, at the parameters of one of `ours`."""

    def __init__(self, ours: Any, Y: Array) -> None:
        super().__init__()
        params = ours.model_.params
        self.Y, self.X = torch.tensor(Y), torch.nn.Parameter(torch.tensor(ours.embedding_))
        self.noise = gpytorch.likelihoods.GaussianLikelihood().double()
        self.kernel = ScaleKernel(RBFKernel()).double()
        self.noise.noise = ours.noise_variance_
        self.kernel.outputscale = float(params["kernel"]["variance"])
        self.kernel.base_kernel.lengthscale = float(params["kernel"]["lengthscale"])
        if "inducing" in params:
            Z = torch.tensor(params["inducing"]["Z"])
            self.kernel = InducingPointKernel(self.kernel, Z, self.noise)
        self.first = parameters_to_vector(self.parameters()).detach().numpy().copy()

    def loss(self, x: Array) -> tuple[float, Array]:
        """The negative objective and its gradient."""
        vector_to_parameters(torch.tensor(x), self.parameters())
        with gpytorch.settings.max_cholesky_size(len(self.Y)):
            K = self.kernel(self.X).evaluate_kernel().add_diagonal(self.noise.noise)
            misfit, volume = K.inv_quad_logdet(self.Y, logdet=True)
        each_column = volume / 2 - sum(term.loss() for term in self.added_loss_terms())
        loss = (misfit + self.Y.numel() * math.log(2 * math.pi)) / 2 + self.Y.shape[1] * each_column
        gradients = torch.autograd.grad(loss, list(self.parameters()))
        return loss.item(), torch.cat([gradient.reshape(-1) for gradient in gradients]).numpy()
