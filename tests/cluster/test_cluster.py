"""Dask workers on this machine."""

import os

import dask.array as da
import numpy as np
import pytest
from dask.distributed import Client, LocalCluster
from sklearn.base import clone

from bcgplvm import BCGPLVM, GPLVM, BayesianGPLVM, load
from bcgplvm._fit.objective import Loss
from bcgplvm._gp import bound
from bcgplvm.optimisers import SCG
from tests.test_scale import FRUGAL, QUICK, peak_bytes, sheet


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as c,
    ):
        yield c


@pytest.mark.parametrize(
    "model",
    [
        BCGPLVM(n_inducing=10, prior="neighbours+dynamics"),
        BCGPLVM(
            approximation="fitc", n_inducing=10, mapping="mlp", init="random", prior="dynamics"
        ),
        GPLVM(approximation="vfe", n_inducing=10),
        GPLVM(approximation="exact"),
        BayesianGPLVM(3, n_inducing=6, views=[[0, 2], [1, 3]]),
    ],
    ids=repr,
)
def test_the_objective_is_the_same_on_a_cluster(client, begin, model, monkeypatch):
    monkeypatch.setattr(bound, "most_rows", lambda n_columns: 0)  # or these would be gathered
    Y, found = sheet(300, 4), []
    Y[::7, 1] = np.nan
    model = clone(model).set_params(max_iter=0, noise="shared").fit(Y)
    model.set_params(warm_start=True)  # so that both have one start
    for data in Y, da.from_array(Y, chunks=((100, 0, 170, 30), 3)):
        loss = Loss(*(beginning := begin(model, data)))
        found.append(loss(loss.layout.flatten(beginning[1]) + 0.01))
    (value, gradient), (remote_value, remote_gradient) = found
    assert remote_value == pytest.approx(value, rel=1e-10)
    np.testing.assert_allclose(remote_gradient, gradient, atol=1e-8 * abs(gradient).max())


def test_a_dask_array_gives_dask_arrays(client, tmp_path):
    Y = sheet(600, 4)
    rows = da.from_array(Y, chunks=200)
    model = BCGPLVM(**QUICK).fit(rows)
    latent = model.transform(rows)
    lazy = model.embedding_, latent, model.inverse_transform(latent), model.score_samples(rows)
    assert all(isinstance(result, da.Array) for result in lazy)
    np.testing.assert_allclose(latent, model.embedding_, atol=1e-9)
    np.testing.assert_allclose(latent, BCGPLVM(**QUICK).fit_transform(Y), atol=1e-4)
    model.save(tmp_path / "model.npz")
    np.testing.assert_allclose(load(tmp_path / "model.npz").score_samples(Y), lazy[-1])


def test_the_client_never_holds_the_data(client):
    rows = sheet(400_000, 40, da, chunks=(50_000, -1))
    model = BCGPLVM(**FRUGAL)
    assert peak_bytes(lambda: model.fit(rows).transform(rows).sum().compute()) < rows.nbytes / 4


def test_a_worker_lost_in_mid_fit_changes_nothing(client):
    lost = []

    class Unlucky(SCG):
        def minimise(self, fun, x0, max_iter, callback=None):
            def lose_a_worker(x, value):
                if not lost:
                    held = client.has_what()
                    lost.append(max(held, key=lambda worker: len(held[worker])))
                    os.kill(client.run(os.getpid)[lost[0]], 9)
                callback(x, value)

            return super().minimise(fun, x0, max_iter, lose_a_worker)

    rows = sheet(600, 4, da, chunks=(150, -1))
    whole, survivor = (BCGPLVM(optimiser=o, **QUICK).fit(rows) for o in (SCG(), Unlucky()))
    assert lost[0] not in client.has_what()
    np.testing.assert_array_equal(survivor.history_, whole.history_)
    np.testing.assert_array_equal(survivor.embedding_, whole.embedding_)
