"""Ways to time a call, a gradient and a fit."""

import timeit
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from bcgplvm import GPLVM
from bcgplvm._data.columns import as_rows
from bcgplvm._data.threads import cores
from bcgplvm._fit.fitting import Fitter
from bcgplvm._fit.objective import Loss
from bcgplvm.linalg import Array

Report = dict[str, Any]


def repeated(call: Callable[[], object], repeats: int = 7) -> list[float]:
    """Seconds for each call, after a warm-up, in batches of about a fifth of a second."""
    call()
    number = max(1, int(0.2 / timeit.timeit(call, number=1)))
    return [seconds / number for seconds in timeit.repeat(call, number=number, repeat=repeats)]


def timed(call: Callable[[], Any]) -> tuple[Any, list[float]]:
    start = perf_counter()
    return call(), [perf_counter() - start]


def gradient_seconds(model: GPLVM, Y: Array) -> tuple[list[float], float]:
    """The time of one evaluation at the start of a fit, and the objective there."""
    model._validate(Y, reset=True)
    objective, params = next(Fitter(model._plan(Y.shape), as_rows(Y)).beginnings())
    loss = Loss(objective, params)
    x = loss.layout.flatten(params)
    with cores():  # as in a fit
        return repeated(lambda: loss(x)), -loss(x)[0]


def shortest_fit(model: GPLVM, Y: Array, good_enough: Callable[[], bool]) -> list[float]:
    """The time of the shortest fit, in steps of a quarter, that is `good_enough`."""
    for max_iter in (10 * 1.25 ** np.arange(24)).astype(int):
        model.set_params(max_iter=max_iter, tol=0).fit(Y)
        if good_enough():
            break
    return repeated(lambda: model.fit(Y), 3)
