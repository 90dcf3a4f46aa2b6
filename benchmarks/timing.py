"""Ways to time a call, and to follow an optimiser."""

import resource
import timeit
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter
from typing import Any

Report = dict[str, Any]
RACE_ITERATIONS, RACE_SECONDS = 1000, 40


def repeated(call: Callable[[], object], repeats: int = 7) -> list[float]:
    """Seconds for each call, after a warm-up, in batches of about a fifth of a second."""
    call()
    number = max(1, int(0.2 / timeit.timeit(call, number=1)))
    return [seconds / number for seconds in timeit.repeat(call, number=number, repeat=repeats)]


def timed(call: Callable[[], Any]) -> tuple[Any, list[float]]:
    start = perf_counter()
    return call(), [perf_counter() - start]


def peak() -> float:
    """The most megabytes that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def traced(owner: Any, name: str, optimise: Callable[[], object]) -> list[tuple[float, float]]:
    """The time and the objective at each call that `optimise` makes to the loss `owner.name`."""
    loss, trace = getattr(owner, name), []

    def watched(*arguments: Any) -> Any:
        value, gradient = loss(*arguments)
        trace.append((perf_counter() - start, -float(value)))
        if trace[-1][0] > RACE_SECONDS:
            raise TimeoutError
        return value, gradient

    setattr(owner, name, watched)
    start = perf_counter()
    with suppress(TimeoutError):
        optimise()
    setattr(owner, name, loss)
    return trace
