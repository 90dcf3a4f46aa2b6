"""The cores are taken from BLAS, and always given back."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

from bcgplvm import BCGPLVM
from bcgplvm._data import threads
from bcgplvm.optimisers import SCG


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2):
        yield


def blas_threads():
    return {library["num_threads"] for library in threads._BLAS.info()}


def fit(**settings):
    Y = np.sin(np.random.default_rng(0).normal(size=(600, 1)) * [1, 2, 3])
    return BCGPLVM(init="pca", n_inducing=10, max_iter=2, tol=0, **settings).fit(Y)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_overlapping_fits_restore_the_limit_whichever_ends_first(order):
    inside, may_end = [Event(), Event()], [Event(), Event()]

    class Waiting(SCG):
        which: int = 0

        def minimise(self, *arguments):
            inside[self.which].set()
            assert may_end[self.which].wait(60)
            return super().minimise(*arguments)

    before, fits = blas_threads(), []
    with ThreadPoolExecutor(2) as pool:
        for which in 0, 1:
            fits.append(pool.submit(fit, optimiser=Waiting(which)))
            assert inside[which].wait(60)
        for which in order:
            may_end[which].set()
            assert fits[which].result().n_iter_ == 2
        # The pool's threads still live, and so could still own the limit.
        assert blas_threads() == before
        with threadpool_limits(1):
            assert blas_threads() == {1}
            pool.submit(fit).result()
            assert blas_threads() == {1}
    assert blas_threads() == before


def test_a_failure_in_a_chunk_gives_the_cores_back():
    before = blas_threads()
    with pytest.raises(ZeroDivisionError):
        threads.thread_map(lambda x: 1 / x, [1, 0, 2], sum)
    assert blas_threads() == before


@pytest.mark.parametrize(("asked", "count"), [("1", 1), ("3,2", 3), ("", 8), ("99", 8)])
def test_a_blas_that_cannot_be_seen(monkeypatch, asked, count):
    monkeypatch.setattr(threads, "_BLAS", ThreadpoolController().select(user_api="none"))
    monkeypatch.setattr(threads, "_processors", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    with threads.cores() as found:
        assert found == count


def test_a_quota_of_processors_holds():
    program = "from bcgplvm._data.threads import cores\nwith cores() as n: print(n)"
    # joblib reads this beside a container's quota.
    quota = os.environ | {"LOKY_MAX_CPU_COUNT": "1", "OMP_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", program], env=quota).strip() == b"1"
