"""Large data: memory-mapped files, and Dask workers on this machine."""

import os
import pickle
import tracemalloc

import dask.array as da
import numpy as np
import polars as pl
import pytest
from dask.distributed import Client, LocalCluster
from sklearn.base import clone

from bcgplvm import BCGPLVM, GPLVM, BayesianGPLVM, load
from bcgplvm._fit.objective import Loss
from bcgplvm._gp import bound
from bcgplvm.optimisers import SCG

QUICK = {"n_inducing": 8, "max_iter": 3, "tol": 0, "init": "pca"}
# With no graph and no calibration, whose fixed memory would hide what grows with the rows.
FRUGAL = QUICK | {"mapping": "linear", "noise": "shared", "max_iter": 1, "optimiser": "scg"}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as c,
    ):
        yield c


def sheet(n_rows, n_columns, numpy=np, **chunks):
    t = numpy.random.default_rng(0).uniform(-1, 1, size=(n_rows, 2), **chunks)
    noise = numpy.random.default_rng(1).normal(size=(n_rows, n_columns), **chunks)
    return np.sin(t @ np.random.default_rng(2).normal(size=(2, n_columns))) + 0.1 * noise


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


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


def test_deviations_of_a_dask_array_are_dask_arrays(tmp_path):
    rows = da.from_array(Y := sheet(120, 4), chunks=60)
    model = BayesianGPLVM(2, **QUICK).fit(rows)
    lazy = model.embedding_std_, model.transform(rows, return_std=True)[1]
    assert all(isinstance(std, da.Array) for std in lazy)
    model.save(tmp_path / "model.npz")
    for std in *lazy, load(tmp_path / "model.npz").embedding_std_:
        np.testing.assert_allclose(std, BayesianGPLVM(2, **QUICK).fit(Y).embedding_std_, rtol=1e-4)


@pytest.mark.parametrize("Estimator", [GPLVM, BCGPLVM])
def test_a_model_outlives_its_cluster(tmp_path, Estimator):
    Y = sheet(600, 4)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, **options):
        model = Estimator(**QUICK).fit(da.from_array(Y, chunks=200))
        pickled, embedding = pickle.dumps(model), model.embedding_.compute()
    model.save(tmp_path / "model.npz")
    for copy in pickle.loads(pickled), load(tmp_path / "model.npz"):
        np.testing.assert_array_equal(copy.embedding_, embedding)
        np.testing.assert_allclose(copy.transform(Y), embedding, atol=1e-9)


def test_a_masked_dask_array_and_a_frame_for_output():
    Y = sheet(300, 4)
    masked = da.ma.masked_greater(da.from_array(Y, chunks=100), 1.0)
    Y[Y > 1] = np.nan
    model = BCGPLVM(**QUICK).set_output(transform="polars")
    for latent in model.fit_transform(masked), model.transform(masked):
        assert isinstance(latent, pl.DataFrame)
        np.testing.assert_allclose(latent, BCGPLVM(**QUICK).fit_transform(Y), atol=1e-4)
    np.testing.assert_allclose(model.impute(masked), model.impute(Y), atol=1e-6)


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


@pytest.mark.parametrize("init", ["pca", "random"])
def test_free_points_beyond_the_sample_are_started_too(init):
    Y = sheet(13_000, 3)
    X = GPLVM(n_inducing=8, max_iter=0, init=init, noise="shared").fit(Y).embedding_
    np.testing.assert_allclose(np.cov(X.T), np.eye(2), atol=0.05)
    _, residuals, *_ = np.linalg.lstsq(np.column_stack([Y, np.ones(len(Y))]), X)
    assert (residuals.max() < 1e-6) == (init == "pca")


@pytest.mark.parametrize("gap", [False, True])
def test_a_memory_mapped_file_is_read_in_chunks(tmp_path, gap):
    Y = sheet(200_000, 64).astype(np.float32)
    Y[-1, 0] = np.nan if gap else 0
    np.save(tmp_path / "rows.npy", Y)
    rows = np.load(tmp_path / "rows.npy", mmap_mode="r")
    model = BCGPLVM(**FRUGAL)
    assert peak_bytes(lambda: model.fit(rows)) < rows.nbytes
    first = np.asarray(rows[:500])
    assert (model.inverse_transform(model.embedding_[:500]) - first).std() < 0.6 * first.std()
