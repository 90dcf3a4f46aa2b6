"""The jobs that set the default map beside the neighbour embeddings.

The rows come from a file, and each library is imported only by the side that uses it.
"""

import time
from pathlib import Path
from typing import Any

import numpy as np
from timing import Report, peak, repeated, timed

_STEPS = 1, 2, 3, 5, 8, 12, 20, 30, 50, 80


def embedder(side: str, threads: int = -1) -> Any:
    """Each library's defaults. None of the peers is seeded, or it might keep to one thread."""
    if side == "UMAP":
        from umap import UMAP

        return UMAP(compatibility_layout=False)
    if side == "PaCMAP":
        from pacmap import PaCMAP

        return PaCMAP()
    if side == "openTSNE":
        from openTSNE.sklearn import TSNE

        return TSNE(n_jobs=threads)
    from bcgplvm import BCGPLVM

    return BCGPLVM()


def neighbours(points: Any, rows: Any, k: int) -> Any:
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=k + 1).fit(points).kneighbors(points[rows])[1][:, 1:]


def _probes(n_rows: int) -> Any:
    return np.random.default_rng(0).permutation(n_rows)[:2000]


def export(data: str, folder: str) -> Report:
    """Save the rows, and the true neighbours of some."""
    from data import load

    Y, _ = load(data)
    np.save(Path(folder, "rows.npy"), Y)
    np.save(Path(folder, "neighbours.npy"), neighbours(Y, _probes(len(Y)), 15))
    return {}


def recall(X: Any, true: Any) -> float:
    return (true[:, :, None] == neighbours(X, _probes(len(X)), 15)[:, None]).any(2).mean()


def fit(side: str, folder: str, threads: int) -> Report:
    """A script's first fit ends at the time `mapped`. The next has nothing to import or load."""
    Y, model = np.load(Path(folder, "rows.npy")), embedder(side, threads)
    X, seconds = timed(lambda: model.fit_transform(Y))
    report = {"mapped": time.time(), "MB": peak()}
    if side == "ours":
        report["calibration"] = timed(lambda: model.p_values(Y[:1]))[1]
    if side != "openTSNE":  # which compiles nothing, and is slow
        seconds = timed(lambda: embedder(side, threads).fit_transform(Y))[1]
    true = np.load(Path(folder, "neighbours.npy"))
    return report | {"seconds": seconds, "recall": recall(np.asarray(X), true)}


def reach(folder: str, target: float) -> Report:
    """The quickest whole fit whose recall is the `target`: a short start, and no training."""
    from bcgplvm import BCGPLVM
    from bcgplvm.starts import NeighbourStart

    Y, true = (np.load(Path(folder, f"{name}.npy")) for name in ("rows", "neighbours"))
    for n_steps in _STEPS:
        model = BCGPLVM(init=NeighbourStart(n_steps), max_iter=0)
        if (reached := recall(model.fit_transform(Y), true)) >= target:
            break
    return {"seconds": repeated(lambda: model.fit(Y), 2), "recall": reached}


def round_trip(side: str) -> Report:
    """Fashion-MNIST's test images go to the map and back. A peer has a neighbour decoder."""
    from data import fashion
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

    from bcgplvm.metrics import relative_rmse

    Y, new, labels, new_labels = fashion(components=True)
    model = embedder(side).fit(Y)
    model.transform(new[:100])  # which compiles UMAP's, and recentres openTSNE's map
    X = np.array(model.embedding_)
    decoder = KNeighborsRegressor(5, weights="distance").fit(X, Y)
    placed, seconds = timed(lambda: np.asarray(model.transform(new)))
    rows = (model.inverse_transform if side == "ours" else decoder.predict)(placed)
    accuracy = KNeighborsClassifier(15).fit(X, labels).score(placed, new_labels)
    return {"seconds": seconds, "accuracy": accuracy, "round trip": relative_rmse(new, rows)}


def rare_groups(n_rows: int, size: int) -> Report:
    from data import with_rare_groups

    (Y, groups), model = with_rare_groups(n_rows, size), embedder("ours")
    _, seconds = timed(lambda: model.fit(Y).p_values(Y[:1]))
    report = {"seconds": seconds, "MB": peak()}
    found = neighbours(model.embedding_, groups.ravel(), 10).reshape(len(groups), -1)
    return report | {"purity": min(map(np.mean, map(np.isin, found, groups)))}
