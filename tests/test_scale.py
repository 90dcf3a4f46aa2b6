"""Large data: memory-mapped files, and Dask arrays with no cluster."""

import tracemalloc

import dask.array as da
import numpy as np
import polars as pl
import pytest

from bcgplvm import BCGPLVM, GPLVM, BayesianGPLVM, load

QUICK = {"n_inducing": 8, "max_iter": 3, "tol": 0, "init": "pca"}
# With no graph and no calibration, whose fixed memory would hide what grows with the rows.
FRUGAL = QUICK | {"mapping": "linear", "noise": "shared", "max_iter": 1, "optimiser": "scg"}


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


def test_deviations_of_a_dask_array_are_dask_arrays(tmp_path):
    rows = da.from_array(Y := sheet(120, 4), chunks=60)
    model = BayesianGPLVM(2, **QUICK).fit(rows)
    lazy = model.embedding_std_, model.transform(rows, return_std=True)[1]
    assert all(isinstance(std, da.Array) for std in lazy)
    model.save(tmp_path / "model.npz")
    for std in *lazy, load(tmp_path / "model.npz").embedding_std_:
        np.testing.assert_allclose(std, BayesianGPLVM(2, **QUICK).fit(Y).embedding_std_, rtol=1e-4)


def test_a_masked_dask_array_and_a_frame_for_output():
    Y = sheet(300, 4)
    masked = da.ma.masked_greater(da.from_array(Y, chunks=100), 1.0)
    Y[Y > 1] = np.nan
    model = BCGPLVM(**QUICK).set_output(transform="polars")
    for latent in model.fit_transform(masked), model.transform(masked):
        assert isinstance(latent, pl.DataFrame)
        np.testing.assert_allclose(latent, BCGPLVM(**QUICK).fit_transform(Y), atol=1e-4)
    np.testing.assert_allclose(model.impute(masked), model.impute(Y), atol=1e-6)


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
