"""The Bayesian GP-LVM: its bound against dense formulas, and what it finds in simulated data."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from bcgplvm import BCGPLVM, BayesianGPLVM, load
from bcgplvm._fit.objective import Loss
from bcgplvm._gp import bumps
from bcgplvm._gp.expectations import expectations
from bcgplvm._gp.inducing import JITTER
from bcgplvm.kernels import RBF, Bias, Linear
from bcgplvm.plots import plot_latent, plot_relevance

QUICK = {"n_inducing": 6, "max_iter": 3, "tol": 0}
KERNELS = ["rbf", "linear", "rbf+bias", "linear+bias", "rbf+linear+rbf+bias"]
HALVES = [slice(8), slice(8, None)]


def sheet(causes, n_columns, rng):
    slopes = rng.normal(size=(causes.shape[1], n_columns)) / causes.shape[1] ** 0.5
    return rng.normal(np.tanh(causes @ slopes + rng.normal(size=n_columns) / 2), 0.05)


def with_gaps(Y, share=0.15):
    gaps = np.random.default_rng(1).random(Y.shape) < share
    gaps[:, 0] = False
    return np.where(gaps, np.nan, Y)


def quadrature(mean, std, order=12):
    nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    grid = np.array(list(product(range(order), repeat=len(mean))))
    return mean + std * nodes[grid], (weights / weights.sum())[grid].prod(1)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([RBF, Linear, Bias]), min_size=1, max_size=4), st.integers(0, 99))
def test_the_expectations_of_any_sum_match_quadrature(kinds, seed):
    rng, terms = np.random.default_rng(seed), [k() if k is Bias else k(ard=True) for k in kinds]
    kernel, size = sum(terms[1:], terms[0]), rng.integers(1, 3)
    params = {name: rng.uniform(0.8, 2, p.shape) for name, p in kernel.init(size).items()}
    mean, Z = rng.normal(size=(2, 4, size))
    std, seen = rng.uniform(0, 0.5, mean.shape), rng.integers(2, size=(4, 3)).astype(float)
    found, _ = expectations(kernel, params, np.hstack([mean, std**2]), Z, seen)
    wanted = []
    for points, weights in map(quadrature, mean, std, [30] * 4):
        K, k = kernel.cross(params, points, Z)[0], kernel.diag(params, points)[0]
        wanted.append([weights @ k, weights @ K, K.T * weights @ K])
    psi0, Psi1, Psi2 = map(np.array, zip(*wanted, strict=True))
    for ours, theirs in zip(found, [psi0, Psi1, np.tensordot(seen.T, Psi2, 1)], strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("views", [None, [[0, 3], [4, 1, 2]]])
def test_the_bound_matches_its_dense_formula_with_gaps(curve, views):
    Y = with_gaps(curve[::3])
    options = {"mapping": None, "noise": "shared", "views": views}
    model = BayesianGPLVM(2, **QUICK, **options).fit(Y)
    params, kernel = model.model_.params, RBF(ard=True)
    weights, origin = params["mapping"], model.model_.outset.fixed["first.X"]
    mean, std = model.embedding_, np.exp(weights["level"] + weights["std.X"] - origin)
    bound = -(mean**2 + std**2 - 2 * np.log(std) - 1).sum() / 2
    for j, column in enumerate(((Y - model.mean_) / model.scale_).T):
        prefix = f"{int(j in views[1])}." if views else ""
        own = {name: model.kernel_params_[prefix + name] for name in ("lengthscale", "variance")}
        Z, noise = params["inducing"][f"{prefix}Z"], params["noise"][f"{prefix}variance"] + 1e-6
        seen, Kzz = ~np.isnan(column), kernel.cross(own, Z, Z)[0]
        Kzz += JITTER * own["variance"] * np.eye(len(Z))
        grids = [(kernel.cross(own, x, Z)[0], w) for x, w in map(quadrature, mean[seen], std[seen])]
        Psi1, Psi2 = np.array([w @ K for K, w in grids]), sum(K.T * w @ K for K, w in grids)
        y, A = column[seen], Kzz + Psi2 / noise
        bound += multivariate_normal(cov=noise * np.eye(len(y))).logpdf(y)
        bound += y @ Psi1 @ np.linalg.solve(A, Psi1.T @ y) / noise**2 / 2
        bound += (np.linalg.slogdet(Kzz)[1] - np.linalg.slogdet(A)[1]) / 2
        bound += (np.linalg.solve(Kzz, Psi2).trace() - len(y) * own["variance"]) / noise / 2
        bound -= len(y) * np.log(model.scale_[j])
    assert model.lower_bound_ == pytest.approx(bound, rel=1e-6)
    assert model.lower_bound_ == pytest.approx(model.history_[-1])


@pytest.mark.parametrize(
    "options",
    [
        *({"kernel": kernel, "mapping": None} for kernel in KERNELS),
        *({"mapping": name} for name in ["landmark", "linear", "lowrank", "mlp", "kernel"]),
        {"kernel": "rbf+linear", "views": [[0, 3], [4], [1, 2]]},
        {"prior": "neighbours+dynamics"},
    ],
    ids=str,
)
@pytest.mark.parametrize("gaps", [0, 0.15])
def test_gradients_match_finite_differences(curve, begin, monkeypatch, options, gaps):
    monkeypatch.setattr(bumps, "_TILE_CELLS", 100)
    monkeypatch.setattr(bumps, "_KEPT_CELLS", 700)  # for one RBF term, and not for a pair of them
    model = BayesianGPLVM(3, n_inducing=6, init="pca", **options)
    loss, rng = (
        Loss(*(start := begin(model, with_gaps(curve[::2], gaps)))),
        np.random.default_rng(0),
    )
    x = loss.layout.flatten(start[1]) + 0.01 * rng.normal(size=loss.layout.size)
    gradient = loss(x)[1]
    for _, name, span, _ in loss.layout.blocks:
        step = np.zeros_like(x)
        step[span] = 1e-6 * rng.normal(size=len(x[span]))
        change = (loss(x + step)[0] - loss(x - step)[0]) / 2
        assert change == pytest.approx(gradient @ step, rel=1e-4, abs=1e-9), name


def test_as_the_variances_vanish_the_data_term_is_vfe(curve, begin):
    options = {"mapping": "linear", "init": "pca", "n_inducing": 6, "prior": None}
    kernel, Y = RBF(ard=True) + Linear(ard=True), with_gaps(curve)
    (bayes, params), (vfe, own) = (
        begin(kind(2, kernel=kernel, **options), Y) for kind in (BayesianGPLVM, BCGPLVM)
    )
    params["mapping"]["level"] -= 15
    wanted = vfe.evaluate(params | {"mapping": own["mapping"]}).log_likelihood
    assert bayes.evaluate(params).log_likelihood == pytest.approx(wanted, rel=1e-9)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    results = check_estimator(BayesianGPLVM(n_inducing=5, max_iter=2))
    assert sum(result["status"] == "passed" for result in results) > 35


@pytest.mark.parametrize("size", [1, 3])
def test_the_dimension_is_found_and_the_rest_return_to_the_prior(size):
    rng = np.random.default_rng(0)
    Y = sheet(rng.normal(size=(150, size)), 12, rng)
    model = BayesianGPLVM(6, n_inducing=25, noise="shared").fit(Y)
    unused = model.relevance_ < 0.01
    assert unused.sum() == 6 - size
    assert np.allclose(model.embedding_std_[:, unused], 1, atol=0.1)
    assert np.median(model.embedding_std_[:, ~unused]) < 0.2


def test_a_view_of_pure_noise_uses_no_dimension():
    rng = np.random.default_rng(0)
    Y = np.hstack([sheet(rng.normal(size=(80, 1)), 8, rng), rng.normal(size=(80, 4))])
    model = BayesianGPLVM(3, views=HALVES, n_inducing=10, noise="shared").fit(Y)
    assert not model.view_relevance_[1].any()
    assert model.relevance_.max() == pytest.approx(1, abs=0.01)


@pytest.fixture(scope="module")
def paired():
    """A model of two views that share one cause and have one each, and new rows."""
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(600, 3))
    rows = np.hstack([sheet(causes[:, :2], 8, rng), 1000 * sheet(causes[:, 1:], 8, rng)])
    rows[:20, 8:] = np.nan
    views = dict(zip(["$a$", "_b"], HALVES, strict=True))
    return BayesianGPLVM(5, views=views, n_inducing=20).fit(rows[:200]), rows[:200], rows[200:]


def test_views_show_what_is_shared_whatever_their_units(paired):
    used = paired[0].view_relevance_ > 0.01
    assert sorted(np.array([1, 2]) @ used) == [0, 0, 1, 2, 3]
    np.testing.assert_allclose(paired[0].noise_variance_ ** 0.5, [0.05, 50], rtol=0.3)


def test_a_missing_view_is_predicted_and_widens_its_own_dimension(paired):
    model, Y, new = paired
    half = np.where(np.arange(16) < 8, new, np.nan)
    mean, std = model.impute(half, return_std=True)
    assert (mean - new)[:, 8:].std() < 0.9 * (new - new.mean(0))[:, 8:].std()
    assert 0.9 < np.mean(abs(mean - new)[:, 8:] < 1.96 * std[:, 8:]) < 0.99
    assert np.mean(model.p_values(half) < 0.05) < 0.12

    a, b = model.view_relevance_ > 0.01
    (X, sharp), (guessed, wide) = (model.transform(r, return_std=True) for r in (new, half))
    assert np.median(wide[:, b & ~a]) > 0.6 > 0.3 > np.median(wide[:, a]) > np.median(sharp[:, a])
    assert np.mean(abs(guessed - X) < 1.96 * wide) > 0.9
    np.testing.assert_allclose(model.transform(Y, return_std=True)[1], model.embedding_std_)
    assert model.embedding_std_[:20, b & ~a].min() > 0.5


def test_a_wild_row_is_not_placed_with_confidence(paired):
    model, _, new = paired
    used = model.relevance_ > 0.01
    usual, wild = (np.median(model.transform(c * new, True)[1][:, used]) for c in (1, 10))
    assert wild > 2 * usual


def test_a_saved_model_is_the_same_and_goes_on(paired, tmp_path):
    model, Y, new = paired
    model.save(tmp_path / "model.npz")
    rows = with_gaps(new[:20])
    rows[:5, 8:] = np.nan
    for copy in pickle.loads(pickle.dumps(model)), load(tmp_path / "model.npz"):
        assert list(copy.views) == list(model.views)
        np.testing.assert_array_equal(copy.embedding_std_, model.embedding_std_)
        for method in "transform", "impute":
            found, wanted = (getattr(m, method)(rows, return_std=True) for m in (copy, model))
            np.testing.assert_array_equal(found, wanted)
    copy.set_params(warm_start=True, max_iter=2, tol=0, noise="shared")
    assert copy.fit(Y).lower_bound_ >= model.lower_bound_ - 1e-6
    with pytest.raises(ValueError, match="cannot change the views"):
        copy.set_params(views=None).fit(Y)


def test_the_plots_show_the_relevant_dimensions_with_ellipses_and_each_view(paired):
    model, (left, right) = paired[0], Figure().subplots(2)
    plot_latent(model, ellipses=True, ax=left)
    shown = np.sort(np.argsort(-model.relevance_)[:2])
    (ellipses,) = [c for c in left.collections if isinstance(c, EllipseCollection)]
    np.testing.assert_allclose(ellipses.get_offsets(), model.embedding_[:, shown])
    np.testing.assert_allclose(ellipses.get_widths(), 4.9 * model.embedding_std_[:, shown[0]])
    heights = [bar.get_height() for bar in plot_relevance(model, right).patches]
    np.testing.assert_allclose(heights, model.view_relevance_.ravel())
    assert [text.get_text() for text in right.get_legend().get_texts()] == list(model.views)
    with pytest.raises(ValueError, match="need a BayesianGPLVM"):
        plot_latent(model.embedding_, ellipses=True, ax=left)


@pytest.mark.parametrize("mapping", [None, "mlp"])
def test_training_rows_get_their_own_points_and_gaps_widen_new_ones(mapping):
    rng = np.random.default_rng(0)
    Y, new = np.split(sheet(rng.normal(size=(120, 2)), 8, rng), 2)
    model = BayesianGPLVM(3, mapping=mapping, n_inducing=12, init="pca", max_iter=60, tol=0)
    found = model.fit(Y).transform(Y, return_std=True)
    np.testing.assert_allclose(found, [model.embedding_, model.embedding_std_], atol=1e-9)
    whole, gappy = (model.transform(rows, True)[1] for rows in (new, with_gaps(new, 0.7)))
    assert (gappy @ model.relevance_).mean() > 1.5 * (whole @ model.relevance_).mean()


def test_under_shared_noise_a_gap_is_as_unsure_as_its_rows_position():
    rng = np.random.default_rng(0)
    Y, new = np.split(sheet(rng.normal(size=(400, 2)), 8, rng), [150])
    model = BayesianGPLVM(3, n_inducing=20, init="pca", noise="shared").fit(Y)
    mean, std = model.impute(gappy := with_gaps(new, 0.6), return_std=True)
    assert 0.88 < np.mean(abs(mean - new) < 1.96 * std, where=np.isnan(gappy)) < 0.99


def test_views_may_be_named_in_any_way_and_frames_come_back(curve):
    frame = pd.DataFrame(curve, columns=list("abcde"))
    model = BayesianGPLVM(2, noise="shared", init="pca", **QUICK).set_output(transform="pandas")
    ways = [["a", "b"], frame.columns[2:]], (range(2), slice(2, 5)), [np.arange(5) < 2, [2, "d", 4]]
    bounds = {clone(model).set_params(views=views).fit(frame).lower_bound_ for views in ways}
    assert len(bounds) == 1
    mean, std = model.fit(frame.set_index(frame.index + 7)).transform(frame[3:], return_std=True)
    assert mean.index.equals(frame.index[3:])
    assert std.shape == mean.shape


def test_dynamics_can_be_added(curve):
    model = BayesianGPLVM(2, prior="dynamics", init="pca", **QUICK).fit(curve)
    assert np.isfinite(model.forecast(3, return_std=True)).all()
    assert set(model.prior_params_) == {"variance", "noise"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kernel": "rbf+matern32"}, "no closed form for the Matern32"),
        ({"kernel": "rbf*linear"}, "no closed form for the Product"),
        ({"approximation": "fitc"}, "approximation must be"),
        ({"smoothness": 2}, "smoothness has no effect"),
        ({"n_components": 11}, "at most n_components=10"),
        ({"views": [2, 3]}, "slice or a list of columns, not 2"),
        ({"views": "ab"}, "a list or a dict"),
        ({"views": [[0, 1], [1, 2, 3, 4]]}, "1 is in 2"),
        ({"views": [[0, 1], [3, 4]]}, "2 is in 0"),
        ({"views": [[0, 1], [2, 3, 4, 5]]}, "column 5"),
        ({"views": [range(5), []]}, "at least one column"),
    ],
)
def test_a_wrong_setting_is_named(curve, options, words):
    with pytest.raises(ValueError, match=words):
        BayesianGPLVM(**options).fit(curve)
