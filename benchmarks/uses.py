"""The jobs that time what users do with a model."""

import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from data import chaos, load, split, with_gaps, with_rare_groups
from timing import Report, peak, repeated, timed

from bcgplvm import BCGPLVM, metrics


def impute(side: str, data: str, in_training: bool) -> Report:
    """Fit, and fill a fifth of the held-out cells. The training rows may lack as many."""
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    Y, new, *_ = split(data)
    Y, gappy = with_gaps(Y, 0.2 * in_training), with_gaps(new, 0.2)
    if side == "ours":
        filled, seconds = timed(lambda: BCGPLVM().fit(Y).impute(gappy))
    else:
        trees = ExtraTreesRegressor(30, n_jobs=int(os.environ["OMP_NUM_THREADS"]), random_state=0)
        forest = IterativeImputer(trees, max_iter=4, random_state=0)
        filled, seconds = timed(lambda: forest.fit_transform(np.vstack([Y, gappy]))[len(Y) :])
    hidden = np.where(np.isnan(gappy), new, np.nan)
    return {"seconds": seconds, "RMSE": metrics.relative_rmse(hidden, filled)}


def fit(data: str, gaps: float) -> Report:
    """A default fit, with its calibration."""
    (Y, _), model = load(data, gaps), BCGPLVM()
    shares, seconds = timed(lambda: model.fit(Y).explained_share_)
    return {"seconds": seconds, "explained": shares.mean()}


def new_rows() -> Report:
    """Each method of a model of 100,000 rows, on 1, 2,000 and 20,000 new ones."""
    Y, new = np.split(with_rare_groups(120_000, 20)[0], [100_000])
    model, gappy = BCGPLVM().fit(Y), with_gaps(new, 0.1)
    gappy[0, 0] = np.nan
    uses = {"transform": new, "impute": gappy, "p_values": new, "residuals": new}
    uses["inverse_transform"] = model.transform(new)
    return {
        name: {n: repeated(partial(getattr(model, name), rows[:n]), 3) for n in (1, 2000, 20_000)}
        for name, rows in uses.items()
    }


def page(n_rows: int) -> Report:
    from bcgplvm.explorer import explore

    model = BCGPLVM().fit(with_rare_groups(n_rows, 20)[0])
    with TemporaryDirectory() as folder:
        return {"seconds": repeated(lambda: explore(model).save(Path(folder, "page.html")), 1)}


def in_time(n_frames: int) -> Report:
    """What a user does with a recording. Each memory is the peak so far."""
    Y, new = np.split(chaos(2 * n_frames), 2)
    blocks, scattered = new.copy(), with_gaps(new, 0.1)
    for first in range(100, n_frames, 300):
        blocks[first : first + 30, :6] = blocks[first + 150 : first + 155] = np.nan
    model, lengths = BCGPLVM(3, prior="dynamics"), [n_frames]
    calls = {
        "Default fit with dynamics": lambda: model.fit(Y).p_values(Y[:1]),
        "forecast, 100 steps with deviations": lambda: model.forecast(100, return_std=True),
        "transform in time": lambda: model.transform(new, lengths=lengths),
        "impute in time, two gaps in each 300": lambda: model.impute(blocks, lengths=lengths),
        "impute in time, 10% missing": lambda: model.impute(scattered, lengths=lengths),
    }
    return {"uses": {name: {"seconds": timed(c)[1], "MB": peak()} for name, c in calls.items()}}


def write_table(path: str) -> Report:
    np.savetxt(path, load("10,000 × 50")[0][:, :10], "%.6g", ",")
    return {}
