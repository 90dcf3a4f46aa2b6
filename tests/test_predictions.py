"""What the default predictions promise. The tutorials set them beside slower rivals."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine
from sklearn.decomposition import PCA
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.preprocessing import scale

from bcgplvm import BCGPLVM, GPLVM
from bcgplvm.datasets import load_oil

few = settings(max_examples=3, derandomize=True, deadline=None, database=None)
DIGITS, WINE = load_digits().data, load_wine().data


def split(Y, n_rows):
    return np.split(np.random.default_rng(0).permutation(Y), [n_rows])


def hide(Y, share=0.2):
    tickets = np.random.default_rng(1).random(Y.shape)
    return np.where((tickets < share) & (tickets < tickets.max(1, keepdims=True)), np.nan, Y)


def error(truth, filled):
    return np.sqrt(np.mean((truth - filled) ** 2))


def coverage(model, truth):
    filled, std = model.impute(gappy := hide(truth, 0.25), return_std=True)
    return np.mean((abs(filled - truth) < 1.96 * std)[np.isnan(gappy)])


def sheet(n_rows, n_causes=2):
    rng = np.random.default_rng(0)
    angles = rng.uniform(-1, 1, (n_rows, n_causes)) @ rng.normal(size=(n_causes, 12))
    return rng.normal(np.sin(angles + np.arange(12)), np.geomspace(0.02, 0.2, 12))


@pytest.mark.filterwarnings("ignore:.*Early stopping")
@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize("load", [load_breast_cancer, load_diabetes])
def test_gaps_are_filled_as_well_as_by_neighbours_or_regression(load, gaps):
    Y, new = split(scale(load().data), 250)
    Y, gappy = hide(Y, gaps), hide(new)
    rivals = [KNNImputer(), IterativeImputer(max_iter=5)]
    best = min(error(new, rival.fit_transform(np.vstack([Y, gappy]))[250:]) for rival in rivals)
    assert error(new, BCGPLVM().fit(Y).impute(gappy)) < 1.03 * best


def test_the_training_rows_own_gaps_get_honest_intervals():
    Y = sheet(300)
    assert 0.9 < coverage(BCGPLVM().fit(hide(Y, 0.25)), Y) < 0.99


def test_every_column_is_right_in_its_own_units():
    Y, new = split(load_breast_cancer().data, 300)
    model = BCGPLVM().fit(Y)
    lanes = np.random.default_rng(0).integers(5, size=new.shape)
    filled = sum(
        np.array(model.impute(np.where(lanes == lane, np.nan, new), True)) * (lanes == lane)
        for lane in range(5)
    )
    for mean, std in filled, model.inverse_transform(model.transform(new), return_std=True):
        assert np.mean(abs(mean - new) < 1.96 * std, axis=0).min() > 0.85
        ratios = np.sqrt(np.mean(std**2, 0) / np.mean((mean - new) ** 2, 0))
        assert np.median(abs(np.log(ratios))) < np.log(1.25)
    np.testing.assert_allclose(model.sample(2000).std(0), Y.std(0), rtol=0.4)


@pytest.mark.parametrize(
    "model",
    [GPLVM(8, max_iter=200, tol=0), BCGPLVM(mapping="kernel"), BCGPLVM(mapping="mlp")],
    ids=repr,
)
def test_intervals_hold_for_models_that_flatter_their_own_rows(model):
    model.fit(load_oil().data[:300])
    new = load_oil("test").data[:400]
    assert 0.9 < coverage(model, new) < 0.99
    mean, std = model.inverse_transform(model.transform(new), return_std=True)
    assert 0.88 < np.mean(abs(mean - new) < 1.96 * std) < 0.99


@pytest.fixture(scope="module")
def sheet_models():
    Y, new = split(sheet(2000) * np.geomspace(1e-3, 1e3, 12), 1000)
    return [BCGPLVM(standardise=True, random_state=seed).fit(Y) for seed in range(3)], new


@pytest.mark.parametrize(
    ("share", "blank"), [(0, []), (0.2, []), (0.6, []), (0, [0, 1, 2, 3]), (0, [8, 9, 10, 11])]
)
def test_p_values_are_uniform_whatever_the_gaps_and_units(sheet_models, share, blank):
    new = hide(sheet_models[1], share)
    new[:, blank] = np.nan
    p = np.array([model.p_values(new) for model in sheet_models[0]])
    assert np.mean(p < 0.05) == pytest.approx(0.05, abs=0.03)
    assert np.mean(p < 0.5) == pytest.approx(0.5, abs=0.1)


def test_residuals_find_a_moved_cell_more_often_than_pca():
    Y, new = split(scale(load_breast_cancer().data), 300)
    moved = np.random.default_rng(0).integers(30, size=len(new))
    new[np.arange(len(new)), moved] += 3
    pca = PCA(0.95).fit(Y)
    ours, theirs = BCGPLVM().fit(Y).residuals(new), new - pca.inverse_transform(pca.transform(new))
    assert np.mean(abs(ours).argmax(1) == moved) > np.mean(abs(theirs).argmax(1) == moved)


def test_the_score_can_choose_the_dimension():
    Y, new = split(sheet(600, n_causes=3), 200)
    one, three, ten = (GPLVM(size, max_iter=100, tol=0).fit(Y).score(new) for size in (1, 3, 10))
    assert three > max(one, ten)


@pytest.mark.parametrize("Estimator", [GPLVM, BCGPLVM])
def test_wide_noisy_counts_collapse_in_neither_direction(Estimator):
    rng = np.random.default_rng(0)
    rates = rng.lognormal(-1, 1, 400) * rng.lognormal(0, 0.5, (6, 400))
    Y, new = split(np.log1p(rng.poisson(rates[rng.integers(6, size=500)])), 300)
    model, pca = Estimator().fit(Y), PCA(2).fit(Y)
    ours, theirs = (error(new, m.inverse_transform(m.transform(new))) for m in (model, pca))
    assert ours < theirs
    assert model.noise_variance_**0.5 == pytest.approx(ours, rel=0.1)


def test_a_table_of_ratings_keeps_its_repeats():
    rng = np.random.default_rng(0)
    Y, new = split(rng.normal(rng.normal(size=(700, 1)), 0.7, (700, 4)).round().clip(-1, 1), 400)
    model, gappy = BCGPLVM().fit(Y), hide(new)
    assert error(new, model.impute(gappy)) < 1.1 * error(new, KNNImputer().fit(Y).transform(gappy))
    assert coverage(model, new) > 0.88


@pytest.fixture(scope="module")
def digits():
    Y, new = split(DIGITS[:500], 200)
    return Y, new, BCGPLVM().fit(Y)


def test_a_few_random_cells_are_odd_though_their_density_is_high(digits):
    (_, new, model), rng = digits, np.random.default_rng(0)
    few_cells = np.where(rng.random((100, 64)).argsort() < 4, rng.uniform(0, 16, (100, 64)), np.nan)
    assert np.median(model.score_samples(few_cells)) > np.median(model.score_samples(new))
    assert np.median(model.p_values(few_cells)) < 0.05


@few
@given(row=st.integers(0, 199), column=st.integers(0, 63), value=st.sampled_from([9999, -999]))
def test_one_corrupted_cell_changes_little_and_is_found(digits, row, column, value):
    (Y, new, clean), gappy = digits, hide(digits[1])
    (Y := Y.copy())[row, column] = value
    with pytest.warns(UserWarning, match=f"row {row}, column {column}\\."):
        model = BCGPLVM().fit(Y)
    assert error(new, model.impute(gappy)) < 1.05 * error(new, clean.impute(gappy))
    assert model.p_values(Y).argmin() == row
    assert abs(model.residuals(Y)[row]).argmax() == column


def test_a_slip_in_a_new_row_is_read_as_a_gap(digits):
    gappy, model = hide(digits[1][:20]), digits[2]
    slipped, blank = gappy.copy(), gappy.copy()
    slipped[:, 20], blank[:, 20] = 9999, np.nan
    np.testing.assert_array_equal(model.transform(slipped), model.transform(blank))
    blank = model.impute(blank)
    blank[:, 20] = 9999
    np.testing.assert_allclose(model.impute(slipped), blank, atol=1e-9)


@pytest.mark.parametrize(
    "copies", [np.copy, lambda Y: Y[[0] * 200], np.zeros_like], ids=["each", "one", "zeros"]
)
def test_repeated_rows_change_little(digits, copies):
    (Y, new, clean), gappy = digits, hide(digits[1])
    model = BCGPLVM().fit(np.vstack([Y, copies(Y)]))
    assert model.noise_variance_ == pytest.approx(clean.noise_variance_, rel=0.3)
    assert error(new, model.impute(gappy)) < 1.05 * error(new, clean.impute(gappy))
    assert abs(model.p_values(new) - clean.p_values(new)).mean() < 0.1


@few
@given(st.integers(0, 12), st.sampled_from([1e-6, 1e-3, 1e3, 1e6]))
def test_rescaling_a_column_changes_little(column, factor):
    (Y, new), factors = split(WINE, 100), np.where(np.arange(13) == column, factor, 1)
    plain, rescaled = (BCGPLVM().fit(Y * c).impute(hide(new) * c) / c for c in (1, factors))
    errors = [error(new / Y.std(0), filled / Y.std(0)) for filled in (plain, rescaled)]
    assert errors[1] == pytest.approx(errors[0], rel=0.1)
