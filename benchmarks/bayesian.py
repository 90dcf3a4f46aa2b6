"""The jobs that set the Bayesian GP-LVM beside GPy's: ten dimensions, and 50 inducing points."""

from typing import Any

import numpy as np
from data import load
from timing import Report, gradient_seconds, repeated, shortest_fit, timed

from bcgplvm import BayesianGPLVM, metrics
from bcgplvm.datasets import load_oil
from bcgplvm.linalg import Array


def _ours(**settings: Any) -> BayesianGPLVM:
    """The model that GPy also has: free points, one noise level and a PCA start."""
    return BayesianGPLVM(mapping=None, init="pca", noise="shared").set_params(**settings)


def _gpy_copy(model: BayesianGPLVM, Y: Array) -> Any:
    import GPy

    # A fit's own deviations, before any are brought within reach of those that the process implies.
    weights, first = model.model_.params["mapping"], model.model_.outset.fixed["first.X"]
    variance = np.exp(2 * (weights["level"] + weights["std.X"] - first))
    parts = {
        "Z": model.model_.params["inducing"]["Z"].copy(),
        "kernel": GPy.kern.RBF(10, ARD=True, **model.kernel_params_),
        "likelihood": GPy.likelihoods.Gaussian(variance=model.noise_variance_),
    }
    return GPy.models.BayesianGPLVM(Y, 10, model.embedding_.copy(), variance, "", 50, **parts)


def our_bound(data: str, **settings: Any) -> Report:
    seconds, value = gradient_seconds(_ours(**settings), load(data)[0])
    return {"seconds": seconds, "bound": value}


def gpy_bound(data: str) -> Report:
    Y, _ = load(data)
    model = _gpy_copy(_ours(max_iter=0).fit(Y), Y)
    x = model.optimizer_array.copy()
    seconds = repeated(lambda: model._objective_grads(x), repeats=5)
    return {"seconds": seconds, "bound": np.sum(model.log_likelihood())}


def gpy_bayesian_fit(data: str) -> Report:
    Y, _ = load(data)
    model = _gpy_copy(_ours(max_iter=0).fit(Y), Y)
    _, seconds = timed(model.optimize)
    return {"seconds": seconds, "bound": np.sum(model.log_likelihood())}


def our_bayesian_race(data: str, peer: Report) -> Report:
    model, (Y, _) = _ours(), load(data)
    seconds = shortest_fit(model, Y, lambda: model.lower_bound_ >= peer["bound"])
    return {"seconds": seconds, "bound": model.lower_bound_}


def our_bayesian_fit(data: str) -> Report:
    model, (Y, _) = BayesianGPLVM(), load(data)
    return {"seconds": repeated(lambda: model.fit(Y), 2), "bound": model.lower_bound_}


def bayesian_placing(method: str) -> Report:
    """The means and the variances of oil flow's 1,000 test rows."""
    train, test = load_oil("train"), load_oil("test")
    Y, new = (
        (rows.data - train.data.mean(0)) / train.data.var(0).mean() ** 0.5 for rows in (train, test)
    )
    model = _ours(mapping="auto" if method == "ours" else None).fit(Y)
    if method == "ours":
        X, seconds = model.transform(new), repeated(lambda: model.transform(new, return_std=True))
    else:
        peer = _gpy_copy(model, Y)
        X, seconds = timed(lambda: np.array(peer.infer_newX(new)[0].mean))
    kept = np.argsort(-model.relevance_)[:3]
    errors = metrics.held_out_errors(
        model.embedding_[:, kept], train.target, X[:, kept], test.target
    )
    return {"seconds": seconds, "errors": errors}
