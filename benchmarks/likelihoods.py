"""The jobs that set one model, from one start, beside GPy's and GPyTorch's.

A model has an RBF kernel, one noise level, a PCA start and no prior. A Bayesian one has ten
dimensions and 50 inducing points.
"""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from data import load, split
from scipy.linalg import lapack
from scipy.optimize import minimize
from timing import RACE_ITERATIONS, Report, repeated, timed, traced

from bcgplvm import BCGPLVM, GPLVM, BayesianGPLVM, metrics
from bcgplvm._data.columns import as_rows
from bcgplvm._data.threads import cores
from bcgplvm._fit.fitting import Fitter
from bcgplvm._fit.objective import Loss
from bcgplvm.datasets import load_oil
from bcgplvm.linalg import Array


def our_model(inducing: int = 0, gamma: float = 0, bayesian: bool = False, **settings: Any) -> Any:
    if bayesian:
        model = BayesianGPLVM(mapping=None)
    else:
        model = BCGPLVM(mapping="kernel").set_params(mapping__gamma=gamma) if gamma else GPLVM()
        model.set_params(**{"n_inducing": inducing} if inducing else {"approximation": "exact"})
    return model.set_params(init="pca", noise="shared", standardise=False).set_params(**settings)


def gpy_copy(model: Any, Y: Array) -> Any:
    """GPy's model, at the parameters of ours."""
    import GPy

    params, X = model.model_.params, model.embedding_.copy()
    kernel = GPy.kern.RBF(X.shape[1], ARD=isinstance(model, BayesianGPLVM), **params["kernel"])
    if isinstance(model, BayesianGPLVM):
        # The fit's own deviations, before any are brought within reach of the process's.
        weights, first = params["mapping"], model.model_.outset.fixed["first.X"]
        variance = np.exp(2 * (weights["level"] + weights["std.X"] - first))
        Z = params["inducing"]["Z"].copy()
        copy = GPy.models.BayesianGPLVM(Y, X.shape[1], X, variance, "", len(Z), Z=Z, kernel=kernel)
    elif isinstance(model, BCGPLVM):
        bumps = GPy.kern.RBF(Y.shape[1], lengthscale=model.mapping.gamma**-0.5)
        mapping = GPy.mappings.Kernel(Y.shape[1], 2, Y, bumps)
        bumps.fix()
        copy = GPy.models.BCGPLVM(Y, 2, kernel=kernel, mapping=mapping)
        mapping.A[:] = params["mapping"]["W"]
    elif "inducing" in params:
        copy = GPy.models.SparseGPLVM(Y, 2, X, kernel, num_inducing=model.n_inducing)
        copy.Z[:] = params["inducing"]["Z"]
    else:
        copy = GPy.models.GPLVM(Y, 2, X=X, kernel=kernel)
    copy.likelihood.variance[:] = model.noise_variance_
    return copy


def evaluations(model: Any, Y: Array) -> Report:
    """The time of one evaluation at the start of a fit, and the objective there."""
    model._validate(Y, reset=True)
    with cores():  # as in a fit
        objective, params = next(Fitter(model._plan(Y.shape), as_rows(Y)).beginnings())
        loss = Loss(objective, params)
        x = loss.layout.flatten(params)
        points = cycle([x, x + 1e-9])  # so that nothing is remembered from the last
        return {"seconds": repeated(lambda: loss(next(points))), "objective": -loss(x)[0]}


class Peer(NamedTuple):
    """The loss is the `owner`'s method of that `name`, and starts at `x`."""

    owner: Any
    name: str
    x: Array
    optimise: Callable[[], object]

    @classmethod
    def of(cls, side: str, Y: Array, **settings: Any) -> "Peer":
        model = our_model(max_iter=0, **settings).fit(Y)
        if side == "GPy":
            copy = gpy_copy(model, Y)
            optimise = partial(copy.optimize, max_iters=RACE_ITERATIONS)
            return cls(copy, "_objective_grads", copy.optimizer_array.copy(), optimise)
        from gpytorch_peer import Model

        peer, options = Model(model, Y), {"maxiter": RACE_ITERATIONS}
        run = partial(minimize, jac=True, method="L-BFGS-B", options=options)
        return cls(peer, "loss", peer.first, lambda: run(peer.loss, peer.first))

    def loss(self) -> float:
        return float(getattr(self.owner, self.name)(self.x)[0])


def gradient(side: str, data: str, **settings: Any) -> Report:
    Y, _ = load(data)
    if side == "ours":
        return evaluations(our_model(**settings), Y)
    peer = Peer.of(side, Y, **settings)
    return {"seconds": repeated(peer.loss, repeats=5), "objective": -peer.loss()}


def own_gradient(data: str, gaps: float = 0, **settings: Any) -> Report:
    """That of a `BCGPLVM`, for which there is no peer."""
    return {"seconds": evaluations(BCGPLVM(**settings), load(data, gaps)[0])["seconds"]}


def lapack_inverse(data: str) -> Report:
    n, seconds = len(load(data)[0]), []

    def invert(K: Array) -> None:
        L, _ = lapack.dpotrf(K, lower=True, overwrite_a=True, clean=False)
        lapack.dpotri(L, lower=True, overwrite_c=True)

    for _ in range(8):
        seconds += timed(partial(invert, np.asfortranarray(np.eye(n) + 0.5)))[1]
    return {"seconds": seconds[1:]}


def _trace(side: str, Y: Array, **settings: Any) -> list[tuple[float, float]]:
    if side == "ours":
        model = our_model(max_iter=RACE_ITERATIONS, tol=0, **settings)
        return traced(Loss, "__call__", lambda: model.fit(Y))
    peer = Peer.of(side, Y, **settings)
    peer.loss()  # whatever is built on first use is not counted
    return traced(peer.owner, peer.name, peer.optimise)


def race(side: str, data: str, **settings: Any) -> Report:
    Y, _ = load(data)
    our_model(max_iter=0, **settings).fit(Y)
    return {"trace": _trace(side, Y, **settings), "cells": Y.size}


def step(side: str, data: str) -> Report:
    """The time from one evaluation to the next, with all that the optimiser does between."""
    traces = [_trace(side, load(data)[0]) for _ in range(7)]
    seconds = [(trace[-1][0] - trace[0][0]) / (len(trace) - 1) for trace in traces]
    return {"seconds": seconds, "objective": max(value for _, value in traces[0])}


def search(side: str, data: str) -> Report:
    Y, new, *_ = split(data)
    model = our_model(max_iter=60, tol=0).fit(Y)
    peer = gpy_copy(model, Y) if side == "GPy" else None

    def place() -> Array:
        return np.array(peer.infer_newX(new)[0]) if peer else model.transform(new)

    X, seconds = timed(place)
    return {"seconds": seconds, "RMSE": metrics.relative_rmse(new, model.inverse_transform(X))}


def bayesian_placing(side: str) -> Report:
    """The means and the variances of oil flow's 1,000 test rows."""
    train, test = load_oil("train"), load_oil("test")
    Y, new = (
        (rows.data - train.data.mean(0)) / train.data.var(0).mean() ** 0.5 for rows in (train, test)
    )
    model = our_model(bayesian=True, mapping="auto" if side == "ours" else None).fit(Y)
    if side == "ours":
        X, seconds = model.transform(new), repeated(lambda: model.transform(new, return_std=True))
    else:
        peer = gpy_copy(model, Y)
        X, seconds = timed(lambda: np.array(peer.infer_newX(new)[0].mean))
    kept = np.argsort(-model.relevance_)[:3]
    errors = metrics.held_out_errors(
        model.embedding_[:, kept], train.target, X[:, kept], test.target
    )
    return {"seconds": seconds, "errors": errors}
