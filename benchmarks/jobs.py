"""One side of one comparison. `run.py` starts this file afresh for each, so no peer warms another.

A job returns its timings in `seconds`, and whatever shows the quality that it reached.
"""

import json
import os
import resource
import sys
import warnings
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import bayesian
import numpy as np
from data import chaos, fashion, load, split, with_rare_groups
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from timing import Report, gradient_seconds, repeated, shortest_fit, timed

from bcgplvm import BCGPLVM, GPLVM, metrics
from bcgplvm.linalg import Array


def our_model(inducing: int = 0, gamma: float = 0, **settings: Any) -> GPLVM:
    """The model that GPy also has: an RBF kernel, one noise level, a PCA start and no prior."""
    sparse = {"approximation": "vfe", "n_inducing": inducing}
    model = BCGPLVM(mapping="kernel").set_params(mapping__gamma=gamma) if gamma else GPLVM()
    model.set_params(init="pca", noise="shared")
    model.set_params(**sparse if inducing else {"approximation": "exact"})
    return model.set_params(**settings)


def gpy_copy(model: GPLVM, Y: Array) -> Any:
    """GPy's model, at the parameters of ours."""
    import GPy

    params, X = model.model_.params, model.embedding_.copy()
    kernel = GPy.kern.RBF(2, **params["kernel"])
    if isinstance(model, BCGPLVM):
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


def our_gradient(data: str, **settings: Any) -> Report:
    Y, _ = load(data)
    model = BCGPLVM(init="pca") if "mapping" in settings else our_model(settings.pop("inducing", 0))
    seconds, value = gradient_seconds(model.set_params(**settings), Y)
    return {"seconds": seconds, "log likelihood": value}


def gpy_gradient(data: str, inducing: int = 0) -> Report:
    Y, _ = load(data)
    model = gpy_copy(our_model(inducing, max_iter=0).fit(Y), Y)
    x = model.optimizer_array.copy()
    seconds = repeated(lambda: model._objective_grads(x), repeats=5)
    return {"seconds": seconds, "log likelihood": np.sum(model.log_likelihood())}


def lapack_inverse(data: str) -> Report:
    from scipy.linalg import lapack

    n, seconds = len(load(data)[0]), []
    for _ in range(8):
        K = np.asfortranarray(np.eye(n) + 0.5)
        start = perf_counter()
        L, _ = lapack.dpotrf(K, lower=True, overwrite_a=True, clean=False)
        lapack.dpotri(L, lower=True, overwrite_c=True)
        seconds.append(perf_counter() - start)
    return {"seconds": seconds[1:]}


def gpy_optimise(data: str, **settings: Any) -> Report:
    Y, _ = load(data)
    model = gpy_copy(our_model(max_iter=0, **settings).fit(Y), Y)
    _, seconds = timed(model.optimize)
    return {"seconds": seconds, "log likelihood": np.sum(model.log_likelihood())}


def our_race(data: str, peer: Report, **settings: Any) -> Report:
    model, (Y, _) = our_model(**settings), load(data)
    seconds = shortest_fit(model, Y, lambda: model.log_likelihood_ >= peer["log likelihood"])
    return {"seconds": seconds, "log likelihood": model.log_likelihood_}


def gpytorch_round_trip(data: str) -> Report:
    from gpytorch_peer import round_trip

    Y, new, *_ = split(data)
    rows, seconds = timed(lambda: round_trip(Y, new))
    return {"seconds": seconds, "held-out RMSE": metrics.relative_rmse(new, rows)}


def our_round_trip(data: str) -> Report:
    Y, new, *_ = split(data)

    def round_trip() -> Array:
        model = BCGPLVM().fit(Y)
        return model.inverse_transform(model.transform(new))

    error = metrics.relative_rmse(new, round_trip())
    return {"seconds": repeated(round_trip, 3), "held-out RMSE": error}


def embedder(method: str) -> Any:
    if method == "umap":
        from umap import UMAP

        return UMAP()  # unseeded, or it would use one thread
    if method == "tsne":
        from sklearn.manifold import TSNE

        return TSNE()
    return BCGPLVM()


def embed(data: str, method: str, gaps: float = 0) -> Report:
    Y, labels = load(data)
    Y[np.random.default_rng(0).random(Y.shape) < gaps] = np.nan
    X, seconds = timed(lambda: embedder(method).fit_transform(Y))
    return {"seconds": seconds, "errors": metrics.nearest_neighbour_errors(X, labels)}


def fit(data: str, method: str) -> Report:
    Y, new, labels, new_labels = split(data)
    model = embedder(method)
    _, seconds = timed(lambda: model.fit(Y))
    errors = metrics.held_out_errors(model.embedding_, labels, model.transform(new), new_labels)
    return {"seconds": seconds, f"errors of {len(new)} new rows": errors}


def impute(data: str, method: str, in_training: bool) -> Report:
    """Fit, and fill a fifth of the held-out cells. The training rows may lack as many."""
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    Y, new, *_ = split(data)
    rows = np.vstack([Y, new])
    gaps = np.random.default_rng(0).random(rows.shape) < 0.2
    rows[gaps & (in_training | (np.arange(len(rows)) >= len(Y)))[:, None]] = np.nan
    if method == "ours":
        filled, seconds = timed(lambda: BCGPLVM().fit(rows[: len(Y)]).impute(rows[len(Y) :]))
    else:
        trees = ExtraTreesRegressor(30, n_jobs=int(os.environ["OMP_NUM_THREADS"]), random_state=0)
        forest = IterativeImputer(trees, max_iter=4, random_state=0)
        filled, seconds = timed(lambda: forest.fit_transform(rows)[len(Y) :])
    hidden = np.where(gaps[len(Y) :], new, np.nan)
    return {"seconds": seconds, "held-out RMSE": metrics.relative_rmse(hidden, filled)}


def neighbours(points: Array, rows: Array, k: int) -> Array:
    return NearestNeighbors(n_neighbors=k + 1).fit(points).kneighbors(points[rows])[1][:, 1:]


def large_map(method: str) -> Report:
    Y, new, labels, new_labels = fashion()
    if method == "ours":
        model, seconds = timed(lambda: BCGPLVM().fit(Y))
        X, placed, decode = model.embedding_, model.transform(new), model.inverse_transform
    else:
        from openTSNE import TSNE

        model, seconds = timed(lambda: TSNE(n_jobs=-1, random_state=0).fit(Y))
        placed, X = np.array(model.transform(new)), np.array(model)  # transform recentres it
        decode = KNeighborsRegressor(5, weights="distance").fit(X, Y).predict
    rows = np.random.default_rng(0).choice(len(Y), 2000, replace=False)
    true, found = (neighbours(points, rows, 15) for points in (Y, X))
    return {
        "seconds": seconds,
        "recall": (true[:, :, None] == found[:, None]).any(2).mean(),
        "new rows' accuracy": KNeighborsClassifier(15).fit(X, labels).score(placed, new_labels),
        "held-out RMSE": metrics.relative_rmse(new, decode(placed)),
    }


def rare_groups(n_rows: int, size: int) -> Report:
    Y, groups = with_rare_groups(n_rows, size)
    X, seconds = timed(lambda: BCGPLVM().fit_transform(Y))
    found = neighbours(X, groups.ravel(), 10).reshape(len(groups), -1)
    purity = min(np.isin(*pair).mean() for pair in zip(found, groups, strict=True))
    return {"seconds": seconds, "purity of the worst group": purity}


def apply(data: str, method: str) -> Report:
    """Both directions, for one row and for 10,000."""
    Y, new, *_ = split(data)
    rng, model, report = np.random.default_rng(0), embedder(method).fit(Y), {}
    many = rng.choice(new, 10_000) + 0.05 * rng.normal(size=(10_000, Y.shape[1]))
    latent = model.transform(many)
    for name, rows in ("transform", many), ("inverse_transform", latent):
        call = getattr(model, name)
        report[f"{name} 1"] = repeated(lambda: call(rows[:1]), 3)  # noqa: B023
        report[f"{name} 10000"] = timed(lambda: call(rows))[1]  # noqa: B023
    return report


def search(data: str, method: str) -> Report:
    Y, new, *_ = split(data)
    model = our_model(max_iter=60, tol=0).fit(Y)
    peer = gpy_copy(model, Y) if method == "gpy" else None

    def place() -> Array:
        return np.array(peer.infer_newX(new)[0]) if peer else model.transform(new)

    error = metrics.relative_rmse(new, model.inverse_transform(place()))
    return {"seconds": repeated(place, 2), "held-out RMSE": error}


def uses(data: str) -> Report:
    """What a user does with a model, beyond placing rows."""
    from bcgplvm.explorer import explore

    Y, labels = load(data)
    gappy = np.where(np.random.default_rng(0).random(Y.shape) < 0.1, np.nan, Y)
    model = BCGPLVM()
    with TemporaryDirectory() as folder:
        calls = {
            "Fit with 10% missing": lambda: model.fit(gappy),
            "impute": lambda: model.impute(gappy, return_std=True),
            "score_samples": lambda: model.score_samples(Y),
            "residuals": lambda: model.residuals(Y),
            "sample": lambda: model.sample(len(Y)),
            "Explorer page": lambda: explore(model, labels).save(f"{folder}/page.html"),
        }
        return {"uses": {name: timed(call)[1] for name, call in calls.items()}}


def in_time(n_frames: int) -> Report:
    """What a user does with a recording. Each memory is the peak so far."""
    Y, new = np.split(chaos(2 * n_frames), 2)
    blocks, scattered = new.copy(), new.copy()
    for first in range(100, n_frames, 300):
        blocks[first : first + 30, :6] = blocks[first + 150 : first + 155] = np.nan
    scattered[np.random.default_rng(0).random(new.shape) < 0.1] = np.nan
    model, lengths = BCGPLVM(3, prior="dynamics"), [n_frames]
    calls = {
        "Default fit with dynamics": lambda: model.fit(Y),
        "forecast, 100 steps with deviations": lambda: model.forecast(100, return_std=True),
        "transform in time": lambda: model.transform(new, lengths=lengths),
        "impute in time, two gaps in each 300": lambda: model.impute(blocks, lengths=lengths),
        "impute in time, 10% missing": lambda: model.impute(scattered, lengths=lengths),
    }
    return {"uses": {name: {"seconds": timed(c)[1], "MB": peak()} for name, c in calls.items()}}


def peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    report = (vars(bayesian) | globals())[sys.argv[1]](**json.loads(sys.argv[2]))
    report["MB"] = peak()
    print(json.dumps(report, default=float))
