"""Awkward arrays, for every mapping and approximation."""

import tracemalloc
import warnings

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist

from bcgplvm import BCGPLVM, GPLVM
from bcgplvm.kernels import RBF


@pytest.fixture(params=[None, "landmark", "kernel", "lowrank", "mlp", "linear"])
def mapping(request):
    return request.param


@pytest.fixture(params=["exact", "vfe", "fitc"])
def fit(request, mapping):
    def fit(Y, **settings):
        settings = {"approximation": request.param, "n_inducing": 12, "max_iter": 20, **settings}
        model = BCGPLVM(mapping=mapping) if mapping else GPLVM()
        return model.set_params(tol=0, **settings).fit(Y)

    return fit


def round_trip(model, Y):
    return model.inverse_transform(model.transform(Y), return_std=True)


def test_rows_are_placed_one_by_one(fit, curve, mapping):
    model = fit(curve[::2])
    together = model.transform(curve)
    assert model.transform(curve[1:2]).shape == (1, 2)
    order = np.random.default_rng(0).permutation(60)[:20]
    np.testing.assert_allclose(model.transform(curve[order]), together[order], atol=1e-6)
    for row in 1, 7:
        np.testing.assert_allclose(model.transform(curve[[row]]), together[[row]], atol=1e-6)
    # A search stops near a free point, and a mapping gives its point exactly.
    offsets = abs(model.transform(curve[::2] + 1e-8) - model.embedding_) / model.embedding_.std()
    assert offsets.max() < 1e-5 if mapping else np.median(offsets) < 0.05


def test_six_noise_free_rows(fit):
    t = np.linspace(0, 1, 6)[:, None]
    model = fit(np.hstack([t, 2 * t, t**2]), n_init=2, max_iter=60)
    assert np.isfinite([model.log_likelihood_, *model.embedding_.flat]).all()


def test_repeated_rows(fit, curve, mapping):
    model = fit(np.tile(curve[::3], (3, 1)))
    assert (model.inverse_transform(model.embedding_, return_std=True)[1] > 0).all()
    if mapping:
        np.testing.assert_allclose(model.embedding_[:20], model.embedding_[40:], atol=1e-6)


def test_a_constant_column(fit, curve):
    Y = np.column_stack([curve, np.full(60, 7)])
    np.testing.assert_allclose(round_trip(fit(Y, standardise=True), Y)[0][:, -1], 7)


def test_integers_a_read_only_array_and_the_same_seed(fit, curve):
    Y = (60 * curve + 128).astype(np.uint8)
    copy = np.asfortranarray(Y, dtype=float)
    copy.flags.writeable = False
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    np.testing.assert_array_equal(fit(Y).embedding_, fit(copy).embedding_)
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_units(fit, curve):
    model = fit(curve)
    mean, std = round_trip(model, curve)
    for factor in 1e6, 1e-6:
        scaled = fit(factor * curve)
        assert np.corrcoef(pdist(scaled.embedding_), pdist(model.embedding_))[0, 1] > 0.999
        np.testing.assert_allclose(
            np.divide(round_trip(scaled, factor * curve), factor), [mean, std], atol=0.03
        )
        shifted = scaled.log_likelihood_ + curve.size * np.log(factor)
        assert shifted == pytest.approx(model.log_likelihood_, abs=5)


@pytest.mark.parametrize("lengthscale", [1e-4, 1e4])
def test_a_wild_lengthscale(fit, curve, lengthscale):
    model = fit(curve, kernel=RBF(lengthscale), n_inducing=30, max_iter=40)
    assert (round_trip(model, curve)[0] - curve).std() < 0.3 * curve.std()


def test_standardising_makes_the_units_of_each_column_irrelevant(curve):
    found = [BCGPLVM(standardise=True).fit(Y) for Y in (curve, curve * [1, 1e5, 1e-3, 7, 1] + 1e3)]
    np.testing.assert_allclose(found[0].embedding_, found[1].embedding_, atol=0.02)


@pytest.mark.parametrize("Estimator", [GPLVM, BCGPLVM])
@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_is_called_so(Estimator, seed):
    with pytest.warns(UserWarning, match="explains nothing"):
        Estimator(max_iter=20, tol=0).fit(np.random.default_rng(seed).normal(size=(60, 5)))


@pytest.mark.filterwarnings("error")
def test_two_rows_repeated_are_not_called_noise(curve):
    Y = np.repeat(curve[[0, 20]], 100, axis=0)
    np.testing.assert_allclose(round_trip(BCGPLVM().fit(Y), Y)[0], Y, atol=1e-3)


def test_an_outlier_does_not_fling_the_map_apart(curve):
    Y = np.vstack([curve, np.full(5, 1e4)])
    with warnings.catch_warnings(action="ignore"):
        model = BCGPLVM().fit(Y)
    steps = np.linalg.norm(np.diff(model.embedding_[:60], axis=0), axis=1)
    assert np.median(steps) < 0.2 * np.median(pdist(model.embedding_[:60]))
    assert abs(model.transform(1e9 * curve)).max() < 10 * abs(model.embedding_).max()


def test_more_inducing_points_than_rows(curve):
    model = BCGPLVM(approximation="vfe", n_inducing=500).fit(curve)
    assert len(model.model_.posterior.support) == 60


@pytest.mark.parametrize("Estimator", [GPLVM, BCGPLVM])
@pytest.mark.parametrize("shape", [(2, 1), (3, 5), (60, 1)])
def test_the_smallest_data(curve, Estimator, shape):
    Y = curve[: shape[0], : shape[1]]
    model = Estimator(1, max_iter=20, tol=0).fit(Y)
    assert np.isfinite(round_trip(model, Y)).all()


def with_cells(Y, where, value):
    Y = Y.copy()
    Y[where] = value
    return Y


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda Y: with_cells(Y, (7, 3), -np.inf), "row 7, column 3 is infinite"),
        (lambda Y: with_cells(Y, 9, np.nan), "row 9 is missing"),
        (lambda Y: with_cells(Y, np.s_[:, 2], np.nan), "column 2 is missing"),
        (lambda Y: with_cells(Y, (0, 1), 1e200), "column 1 are too large"),
        (lambda Y: np.full_like(Y, 0.1), "Every column is constant"),
        (lambda Y: Y[:1], "1 sample"),
        (lambda Y: Y[:, :1], "at most n_components=1"),
        (lambda Y: Y[:, 0], "2D array"),
        (lambda Y: with_cells(Y.astype(object), (0, 0), "x"), "string"),
        (lambda Y: sparse.csr_array(with_cells(Y, (7, 3), np.inf)), "row 7, column 3 is infinite"),
    ],
)
def test_data_that_cannot_be_fitted(curve, spoil, message):
    with pytest.raises((ValueError, TypeError), match=message):
        BCGPLVM().fit(spoil(curve))


def test_new_rows_that_cannot_be_placed(curve):
    model = BCGPLVM().fit(curve)
    with pytest.raises(ValueError, match="expecting 5 features"):
        model.transform(curve[:, :4])
    with pytest.raises(ValueError, match="must have 2 columns"):
        model.inverse_transform(curve)
    with pytest.raises(ValueError, match="row 2999, column 0 is infinite"):
        model.transform(with_cells(np.tile(curve, (50, 1)), (-1, 0), np.inf))
    with pytest.raises(ValueError, match="row 3 is missing"):
        model.impute(with_cells(curve, 3, np.nan))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"approximation": "exact"}, "160.0 GB.*approximation='vfe'"),
        ({"mapping": "kernel", "init": "pca"}, "10,000 rows.*mapping='landmark'"),
        ({"n_inducing": 50_000}, "n_inducing to at most"),
    ],
)
def test_too_many_rows_are_refused_before_memory_is_taken(settings, message):
    Y = np.random.default_rng(0).normal(size=(100_000, 5))
    tracemalloc.start()
    with pytest.raises(ValueError, match=message):
        BCGPLVM(**settings).fit(Y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20e6
