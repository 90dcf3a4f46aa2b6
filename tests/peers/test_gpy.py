"""The Bayesian bound and its gradients, against GPy's at the same parameters."""

import GPy
import numpy as np
import pytest

from bcgplvm import BayesianGPLVM
from bcgplvm._gp import inducing

TERMS = {
    "rbf": lambda: GPy.kern.RBF(3, ARD=True),
    "linear": lambda: GPy.kern.Linear(3, ARD=True),
    "bias": lambda: GPy.kern.Bias(3),
}


@pytest.mark.parametrize("kernel", ["rbf", "linear", "rbf+bias", "linear+bias"])
def test_the_bound_and_its_gradients_are_gpys(curve, begin, monkeypatch, kernel):
    monkeypatch.setattr(inducing, "JITTER", 0)  # the two differ in this, so neither gets any
    names, rng = kernel.split("+"), np.random.default_rng(0)
    options = {"mapping": None, "init": "pca", "n_inducing": 8 if "rbf" in names else 3}
    objective, params = begin(BayesianGPLVM(3, kernel=kernel, noise="shared", **options), curve)
    for group in "mapping", "kernel":
        params[group] = {
            n: p * rng.uniform(0.8, 1.2, np.shape(p)) for n, p in params[group].items()
        }
    *terms, ours = objective.evaluate(params)

    mean, variance = np.hsplit(objective.points(params), 2)
    parts, Z = [TERMS[name]() for name in names], params["inducing"]["Z"]
    theirs = [p for part in parts for p in sorted(part.parameters, key=lambda p: p.name)]
    for their, own in zip(theirs, params["kernel"].values(), strict=True):
        their[:] = own
    Y, total = objective.data.sample.scaled(), sum(parts[1:], parts[0])
    solver = GPy.inference.latent_function_inference.VarDTC()
    solver.const_jitter, noise = (
        0,
        GPy.likelihoods.Gaussian(variance=objective.solver.noise(params)),
    )
    model = {"kernel": total, "inference_method": solver, "likelihood": noise}
    peer = GPy.models.BayesianGPLVM(Y, 3, mean, variance, Z=Z, num_inducing=len(Z), **model)

    theirs = getattr(peer.kern, "parts", [peer.kern])
    theirs = [p.gradient for part in theirs for p in sorted(part.parameters, key=lambda p: p.name)]
    pairs = [
        (sum(terms), peer.log_likelihood().item()),
        (ours["mapping"]["mean.X"], peer.X.mean.gradient),
        (ours["mapping"]["std.X"], 2 * variance * peer.X.variance.gradient),
        (ours["inducing"]["Z"], peer.Z.gradient),
        (ours["noise"]["variance"], peer.likelihood.variance.gradient),
        *zip(ours["kernel"].values(), theirs, strict=True),
    ]
    for found, wanted in pairs:
        np.testing.assert_allclose(found, wanted, rtol=1e-7, atol=1e-6)
