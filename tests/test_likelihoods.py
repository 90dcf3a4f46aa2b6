"""The objective against dense formulas, SciPy, scikit-learn and finite differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import subspace_angles
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as reference

from bcgplvm import BCGPLVM, GPLVM, load
from bcgplvm._fit.objective import Loss
from bcgplvm._fit.training import block_scales
from bcgplvm._gp.inducing import JITTER, VFE
from bcgplvm._gp.leading import Leading
from bcgplvm._gp.scattered import Scattered
from bcgplvm.kernels import RBF, Bias, Linear, Matern32, Matern52

KERNELS = [
    RBF(),
    RBF(ard=True),
    Matern32(),
    Matern52(ard=True),
    Linear(),
    Bias(),
    RBF() + Bias(),
    Matern32(ard=True) * Linear(ard=True) + Bias(),
]
APPROXIMATIONS = ["exact", "vfe", "fitc"]
pytestmark = pytest.mark.filterwarnings("ignore:The fit explains nothing")


def table(n_rows=25, n_columns=5, gaps=0.0, seed=0):
    rng = np.random.default_rng(seed)
    t = rng.normal(size=(n_rows, 2))
    Y = 3 * np.sin(t @ rng.normal(size=(2, n_columns))) + rng.normal(size=(n_rows, n_columns))
    hidden = rng.random(Y.shape) < gaps
    hidden[:2], hidden[:, 0], hidden[:, -1] = False, False, hidden[:, 1] & (np.arange(n_rows) > 1)
    return np.where(hidden, np.nan, Y)


def estimator(mapping, **settings):
    return GPLVM(**settings) if mapping is None else BCGPLVM(mapping=mapping, **settings)


def assert_gradient_is_right(objective, params):
    rng, loss = np.random.default_rng(1), Loss(objective, params)
    x = loss.layout.flatten(params) + 0.05 * rng.normal(size=loss.layout.size)
    _, gradient = loss(x)
    for group, name, span, _ in loss.layout.blocks:
        step = np.zeros_like(x)
        step[span] = rng.normal(size=x[span].size)
        step /= np.linalg.norm(step)
        near, far = (loss(x + h * step)[0] - loss(x - h * step)[0] for h in (4e-3, 8e-3))
        numeric = (8 * near - far) / 48e-3
        assert gradient @ step == pytest.approx(numeric, rel=1e-4, abs=2e-3), (group, name)


@pytest.mark.parametrize("approximation", APPROXIMATIONS)
@pytest.mark.parametrize("mapping", [None, "landmark", "kernel", "lowrank", "mlp", "linear"])
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_gradient(begin, kernel, mapping, approximation):
    model = estimator(mapping, kernel=kernel, approximation=approximation, n_inducing=6)
    assert_gradient_is_right(*begin(model.set_params(init="random"), table()))


@pytest.mark.parametrize("approximation", APPROXIMATIONS)
@pytest.mark.parametrize("mapping", [None, "landmark"])
@pytest.mark.parametrize(
    "prior", ["neighbours", "dynamics", "neighbours+dynamics", "gaussian+neighbours", None]
)
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_gradient_with_priors_and_gaps(begin, gaps, prior, mapping, approximation):
    model = estimator(mapping, prior=prior, approximation=approximation, n_inducing=6, init="pca")
    assert_gradient_is_right(
        *begin(model, table(gaps=gaps), [10, 15] if "dynamics" in str(prior) else None)
    )


@pytest.mark.parametrize(
    ("approximation", "shape"),
    [("exact", (300, 4)), ("exact", (12, 40)), ("vfe", (700, 4)), ("fitc", (17_000, 3))],
)
def test_gradient_over_several_bands_and_chunks(begin, approximation, shape):
    prior = "dynamics" if shape[0] < 1000 else "gaussian"
    model = GPLVM(approximation=approximation, n_inducing=6, prior=prior)
    assert_gradient_is_right(*begin(model, table(*shape)))


def test_rounding_in_a_parameter_does_not_change_its_preconditioning(begin):
    objective, params = begin(BCGPLVM(mapping="linear", prior="gaussian", init="pca"), table())
    loss, scales = Loss(objective, params), []
    for bias in [0.0, 0.0], [1e-17, -1e-17]:
        params["mapping"]["bias"] = np.array(bias)
        x = loss.layout.flatten(params)
        scales.append(block_scales(loss, x, loss(x)[1]))
    np.testing.assert_allclose(*scales, rtol=1e-4)


def dense(model, Y, new):
    """The log likelihood and predictions of a fitted model, a column at a time."""
    posterior, X, scale = model.model_.posterior, model.embedding_, model.scale_[0]

    def k(A, B):
        return scale**2 * posterior.kernel.cross(posterior.params, A, B)[0]

    K, cross, noise = k(X, X), k(new, X), np.full(len(X), model.noise_variance_)
    lost = np.zeros(len(X))
    if model.approximation != "exact":
        Z = posterior.support
        Kzz = k(Z, Z) + JITTER * k(Z, Z).diagonal().mean() * np.eye(len(Z))
        projection = np.linalg.solve(Kzz, k(Z, X))
        lost = (K - k(X, Z) @ projection).diagonal()
        K, cross = k(X, Z) @ projection, k(new, Z) @ projection
    if model.approximation == "fitc":
        noise, lost = noise + lost, 0 * lost
    value, means, variances = 0, [], []
    for y in (Y - model.mean_).T:
        seen = ~np.isnan(y)
        C = (K + np.diag(noise))[np.ix_(seen, seen)]
        value += multivariate_normal(cov=C).logpdf(y[seen]) - (lost / noise)[seen].sum() / 2
        gain = np.linalg.solve(C, cross[:, seen].T).T
        means.append(gain @ y[seen])
        variances.append((k(new, new) - gain @ cross[:, seen].T).diagonal())
    return value, np.transpose(means) + model.mean_, np.transpose(variances) + model.noise_variance_


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    kernel=st.sampled_from(KERNELS),
    approximation=st.sampled_from(APPROXIMATIONS),
    n_rows=st.sampled_from([5, 20, 140]),
    n_columns=st.sampled_from([3, 8]),
    gaps=st.sampled_from([0, 0.3]),
    seed=st.integers(0, 99),
)
def test_value_and_predictions_match_dense_formulas(
    kernel, approximation, n_rows, n_columns, gaps, seed
):
    Y, new = table(n_rows, n_columns, gaps, seed), np.random.default_rng(seed).normal(size=(4, 2))
    model = GPLVM(kernel=kernel, approximation=approximation, n_inducing=4, max_iter=2, tol=0)
    model.set_params(noise="shared")
    value, mean, variance = dense(model.fit(Y), Y, new)
    assert model.log_likelihood_ == pytest.approx(value, rel=1e-6)
    np.testing.assert_allclose(model.inverse_transform(new, True), [mean, variance**0.5], atol=1e-5)


@pytest.mark.parametrize("approximation", ["vfe", "fitc"])
def test_chunked_sums_with_gaps_match_dense_formulas(approximation):
    Y = table(600, 3, gaps=0.1)
    model = GPLVM(approximation=approximation, n_inducing=8, max_iter=0).fit(Y)
    assert model.log_likelihood_ == pytest.approx(dense(model, Y, np.eye(2))[0])


def with_scattered_gaps(n_rows, n_columns, seed=0):
    """Each column misses a few rows. One misses none, and the last misses what another does."""
    return table(n_rows, n_columns, gaps=4 / n_rows, seed=seed)


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(kernel=st.sampled_from(KERNELS), n_rows=st.sampled_from([30, 140]), seed=st.integers(0, 99))
def test_scattered_gaps_match_dense_formulas(kernel, n_rows, seed):
    Y, new = with_scattered_gaps(n_rows, 30, seed), np.random.default_rng(seed).normal(size=(4, 2))
    model = GPLVM(kernel=kernel, n_inducing=15, noise="shared", max_iter=2, tol=0).fit(Y)
    assert model.model_.choices.shortcut == "scattered"
    value, mean, variance = dense(model, Y, new)
    assert model.log_likelihood_ == pytest.approx(value, rel=1e-6)
    np.testing.assert_allclose(model.inverse_transform(new, True), [mean, variance**0.5], atol=1e-5)


@pytest.mark.parametrize("n_rows", [60, 700, 17_000])
def test_scattered_gaps_give_what_a_matrix_for_each_pattern_does(begin, n_rows):
    model = BCGPLVM(mapping="linear", init="pca", n_inducing=15)
    objective, params = begin(model, with_scattered_gaps(n_rows, 12))
    assert isinstance(objective.solver, Scattered)
    assert_gradient_is_right(objective, params)
    quick = objective.posterior(params)
    objective.solver = VFE(objective.solver.kernel, 15)
    plain = objective.posterior(params)
    np.testing.assert_allclose(quick.explaining, plain.explaining, rtol=1e-6, atol=1e-6)
    for pattern in range(len(plain.patterns)):
        both = (posterior.explaining_in(pattern) for posterior in (quick, plain))
        np.testing.assert_allclose(*both, rtol=1e-6, atol=1e-6)


def test_more_patterns_than_there_is_room_for_matrices(tmp_path):
    Y = with_scattered_gaps(420, 1000)
    settings = {"n_inducing": 300, "noise": "shared", "max_iter": 1, "tol": 0}
    with pytest.raises(ValueError, match="too much memory"):
        GPLVM(approximation="fitc", **settings).fit(Y)
    model = GPLVM(**settings).fit(Y)
    model.save(tmp_path / "model.npz")
    assert (tmp_path / "model.npz").stat().st_size < 10e6
    points = model.embedding_[:5]
    both = (each.inverse_transform(points, True) for each in (model, load(tmp_path / "model.npz")))
    np.testing.assert_array_equal(*both)


def test_a_wide_table_is_fitted_on_its_leading_axes_and_predicted_on_all(begin):
    Y = table(4100, 260)
    objective, params = begin(BCGPLVM(mapping="linear", init="pca", n_inducing=6), Y)
    assert isinstance(objective.solver, Leading)
    assert_gradient_is_right(objective, params)
    short, quick = objective.evaluate(params).log_likelihood, objective.posterior(params)

    objective.solver, objective.H = VFE(objective.solver.kernel, 6), objective.H[0]
    np.testing.assert_array_equal(quick.weights, objective.posterior(params).weights)
    # What is lost is the fit to the other axes: half a nat for each weight, were the noise right.
    lost = objective.evaluate(params).log_likelihood - short
    assert 0 < lost * objective.solver.noise(params) < 160 * 6 / 2


@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize("approximation", ["vfe", "fitc"])
def test_an_inducing_point_on_every_latent_point_is_exact(approximation, gaps):
    Y = table(gaps=gaps)
    exact = GPLVM(approximation="exact", max_iter=0).fit(Y)
    sparse = GPLVM(approximation=approximation, n_inducing=len(Y), max_iter=0).fit(Y)
    assert sparse.log_likelihood_ == pytest.approx(exact.log_likelihood_, rel=1e-5)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (RBF(0.7, 2.0), 2 * reference.RBF(0.7)),
        (Matern32(0.7), reference.Matern(0.7, nu=1.5)),
        (Matern52(0.7) + Bias(0.3), reference.Matern(0.7, nu=2.5) + 0.3),
        (Linear(0.5) * RBF(), 0.5 * reference.DotProduct(1e-12) * reference.RBF()),
    ],
)
def test_matches_scikit_learns_regression(ours, theirs):
    Y, new = table(), np.random.default_rng(0).normal(size=(6, 2))
    model = GPLVM(kernel=ours, noise="shared", max_iter=0).fit(Y)
    noise = reference.WhiteKernel(model.model_.posterior.noise)
    regression = GaussianProcessRegressor(model.scale_[0] ** 2 * (theirs + noise), optimizer=None)
    mean, std = regression.fit(model.embedding_, Y - Y.mean(0)).predict(new, return_std=True)
    assert model.log_likelihood_ == pytest.approx(regression.log_marginal_likelihood_value_)
    np.testing.assert_allclose(model.inverse_transform(new, True), [mean + Y.mean(0), std], 1e-6)


@pytest.mark.parametrize("optimiser", ["lbfgs", "scg"])
def test_the_linear_kernel_finds_the_principal_subspace(optimiser):
    Y = np.random.default_rng(0).normal(size=(40, 6)) * [5, 3, 1, 1, 0.5, 0.2]
    model = GPLVM(kernel="linear", init="random", optimiser=optimiser, max_iter=300, tol=0).fit(Y)
    assert subspace_angles(model.embedding_, PCA(2).fit_transform(Y)).max() < 1e-2
