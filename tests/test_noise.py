"""The predictive distribution's algebra against SciPy, and the screening of a table."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import trapezoid
from scipy.stats import multivariate_normal
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine

from bcgplvm import BCGPLVM, GPLVM
from bcgplvm._data.columns import as_rows
from bcgplvm._noise.conditioning import conditioned
from bcgplvm._noise.gross_errors import fenced


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 999), st.integers(1, 8), st.sampled_from([0, 0.4]), st.booleans())
def test_conditioning_matches_dense_formulas(seed, n_factors, gaps, only_gaps):
    rng = np.random.default_rng(seed)
    L, psi = rng.normal(size=(6, n_factors)), 10 ** rng.uniform(-4, 1, 6)
    Y, seen, Sigma = rng.normal(size=(3, 6)), rng.random((3, 6)) >= gaps, L @ L.T + np.diag(psi)
    seen[:, 0] = True
    found = conditioned(L, psi, Y * seen, seen, only_gaps)
    for y, known, mean, variance, distance, volume in zip(
        Y, seen, found.mean, np.broadcast_to(found.variance, Y.shape), *found[2:], strict=True
    ):
        wanted = multivariate_normal(cov=Sigma[known][:, known]).logpdf(y[known])
        assert -(distance + volume + known.sum() * np.log(2 * np.pi)) / 2 == pytest.approx(wanted)
        for cell in np.flatnonzero(~(known & only_gaps)):
            rest = known & (np.arange(6) != cell)
            slopes = np.linalg.solve(Sigma[rest][:, rest], Sigma[rest, cell])
            assert mean[cell] == pytest.approx(slopes @ y[rest], abs=1e-5)
            left = Sigma[cell, cell] - slopes @ Sigma[rest, cell]
            assert only_gaps or variance[cell] == pytest.approx(left, rel=1e-5)


@pytest.fixture(scope="module")
def banana():
    rng = np.random.default_rng(0)
    t = rng.uniform(-1, 1, 200)
    return BCGPLVM(1).fit(rng.normal(np.column_stack([50 * t, t**2]), [5, 0.1]))


def test_the_density_integrates_to_one_and_to_its_marginal_and_gives_the_samples(banana):
    u, v = np.linspace(-90, 90, 70), np.linspace(-0.9, 1.9, 70)
    grid = np.stack(np.meshgrid(u, v, indexing="ij"), -1).reshape(-1, 2)
    marginal = trapezoid(np.exp(banana.score_samples(grid)).reshape(70, 70), v)
    assert trapezoid(marginal, u) == pytest.approx(1, abs=0.1)

    direct = np.exp(banana.score_samples(np.column_stack([u, np.full(70, np.nan)])))
    assert trapezoid(abs(direct - marginal), u) < 0.15
    assert banana.sample(5000)[:, 0].var() == pytest.approx(trapezoid(u**2 * marginal, u), rel=0.15)


def test_a_residual_is_the_error_of_imputing_that_cell(banana):
    rows = banana.sample(200)
    mean, std = banana.impute(rows * [1, np.nan], return_std=True)
    wanted, found = (rows - mean)[:, 1] / std[:, 1], banana.residuals(rows)[:, 1]
    assert np.corrcoef(wanted, found)[0, 1] > 0.95
    assert found.std() == pytest.approx(wanted.std(), rel=0.2)
    assert np.isnan(banana.residuals(rows * [1, np.nan])[:, 1]).all()


@pytest.mark.parametrize("method", ["impute", "score_samples", "p_values", "residuals"])
def test_a_row_does_not_depend_on_its_companions(banana, method):
    rows = banana.sample(6)
    rows[::2, 0] = np.nan
    alone = [getattr(banana, method)(row[None])[0] for row in rows]
    np.testing.assert_allclose(getattr(banana, method)(rows), alone)


@pytest.mark.filterwarnings("error")
def test_wilder_rows_are_odder_without_overflow(banana):
    rows = np.column_stack([np.zeros(4), [3, 1e3, 1e20, 1e300]])
    assert (np.diff(banana.p_values(rows)) < 0).all()
    assert np.isfinite([banana.score_samples(rows), *banana.residuals(rows).T]).all()


@pytest.mark.parametrize("load", [load_breast_cancer, load_diabetes, load_digits, load_wine])
def test_clean_tables_have_no_gross_errors(load):
    assert not len(fenced(as_rows(load().data))[1])


def test_skewed_and_sparse_columns_and_rare_kinds_of_row_are_not_errors():
    rng = np.random.default_rng(0)
    Y = np.column_stack([rng.exponential(size=(30_000, 4)), rng.random((30_000, 4)) < 1e-4])
    Y[-8:, :3] += 500
    assert not len(fenced(as_rows(Y))[1])
    Y[[5, 29_000], 3] = -999
    assert fenced(as_rows(Y))[1].tolist() == [[5, 3], [29_000, 3]]


@pytest.mark.parametrize("Estimator", [GPLVM, BCGPLVM])
def test_a_row_in_the_wrong_units_is_named_and_does_no_harm(curve, Estimator):
    frame = pd.DataFrame(np.vstack([curve, 1000 * curve[7]]), columns=list("abcde"))
    with pytest.warns(UserWarning, match="row 60, column 'a'; row 60, column 'b'"):
        model = Estimator().fit(frame)
    assert set(model.gross_errors_[:, 0]) == {60}
    assert model.p_values(frame).argmin() == 60
    assert model.explained_share_.min() > 0.8
    np.testing.assert_allclose(model.transform(frame), model.embedding_, atol=1e-6)


@pytest.mark.parametrize("Estimator", [GPLVM, BCGPLVM])
def test_copies_take_their_originals_points_from_any_start_and_again_when_warm(curve, Estimator):
    rows = np.r_[np.arange(60), 3, 3, 50]
    brief = {"max_iter": 5, "tol": 0, "warm_start": True}
    copied = Estimator(init=curve[rows, :2], **brief).fit(curve[rows]).fit(curve[rows])
    clean = Estimator(init=curve[:, :2], **brief).fit(curve).fit(curve)
    np.testing.assert_allclose(copied.embedding_, clean.embedding_[rows], atol=1e-6)


def test_the_papers_settings_take_the_table_as_it_comes(curve):
    Y = np.vstack([curve, curve[:20], [999, 0, 0, 0, 0]])
    paper = {"mapping": "kernel", "prior": "gaussian", "init": "pca", "max_iter": 5, "tol": 0}
    named, shared = (BCGPLVM(**paper, noise=noise).fit(Y) for noise in ("auto", "shared"))
    np.testing.assert_array_equal(named.score_samples(Y), shared.score_samples(Y))
    np.testing.assert_allclose(named.mean_, Y.mean(0))
    assert not hasattr(named, "explained_share_")
    with pytest.raises(ValueError, match="noise='local'"):
        named.residuals(Y)
    with pytest.raises(ValueError, match="noise must be one of"):
        BCGPLVM(noise="banana").fit(Y)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 999),
    shape=st.sampled_from([(2, 7), (4, 1), (11, 7), (25, 40)]),
    mapping=st.sampled_from(["auto", "linear", "kernel"]),
    flaws=st.sets(st.sampled_from(["whole", "constant", "copies", "units", "slip", "gap"])),
)
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
def test_awkward_small_tables_give_finite_answers(seed, shape, mapping, flaws):
    rng = np.random.default_rng(seed)
    Y = rng.normal(size=(shape[0], 2)) @ rng.normal(0, 9, (2, shape[1]))
    Y = Y.round() if "whole" in flaws else Y
    Y = np.column_stack([Y, np.full(len(Y), 0.1)]) if "constant" in flaws else Y
    Y = np.vstack([Y, Y[:2], Y[:1]]) if "copies" in flaws else Y
    Y = Y * 10.0 ** rng.integers(-6, 7, Y.shape[1]) if "units" in flaws else Y
    Y[0, 0] = 1e4 * abs(Y).max() if "slip" in flaws else Y[0, 0]
    Y[1, -1] = np.nan if "gap" in flaws and min(Y.shape) > 2 else Y[1, -1]
    model, rows = BCGPLVM(1, mapping=mapping, max_iter=3, tol=0).fit(Y), np.vstack([Y, 1.01 * Y])
    assert np.isfinite([*model.impute(rows, return_std=True), model.sample(len(rows))]).all()
    assert np.isfinite(model.residuals(rows)[~np.isnan(rows)]).all()
    assert (abs(model.p_values(rows) - 0.5) < 0.5).all()
