"""What the defaults promise, in brief. The notebook "Beyond the paper" runs five."""

from copy import deepcopy

import numpy as np
import pytest
from scipy.spatial import KDTree, procrustes
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split

from bcgplvm import BCGPLVM, metrics
from bcgplvm.datasets import load_oil, load_stick, load_vowels
from bcgplvm.mappings import LinearMapping

pytestmark = pytest.mark.filterwarnings("error")
DIGITS = load_digits().data


@pytest.fixture(scope="module")
def digits_model():
    return BCGPLVM().fit(DIGITS[:600])


@pytest.mark.parametrize(("load", "most"), [(load_vowels, 24), (load_oil, 3)])
def test_training_improves_the_model_and_keeps_neighbours_together(load, most):
    data = load()
    models = [BCGPLVM(random_state=seed).fit(data.data) for seed in range(3)]
    counts = [metrics.nearest_neighbour_errors(model.embedding_, data.target) for model in models]
    assert np.median(counts) <= most
    errors = [
        metrics.relative_rmse(data.data, each.inverse_transform(each.embedding_))
        for each in (models[0], BCGPLVM(max_iter=0).fit(data.data))
    ]
    assert errors[0] < 0.9 * errors[1]


@pytest.mark.parametrize("init", ["auto", "pca"])
@pytest.mark.parametrize("settings", [{}, {"tol": 0, "max_iter": 10_000}])
def test_the_stick_man_stays_whole_and_gains_likelihood(init, settings):
    model = BCGPLVM(init=init, **settings).fit(load_stick().data)
    assert metrics.jump(model.embedding_) <= 3
    assert model.log_likelihood_ >= 7500


def round_trip_error(model, new):
    return metrics.relative_rmse(new, model.inverse_transform(model.transform(new)))


def test_the_likelihood_earns_its_place(digits_model):
    switched_off = BCGPLVM(smoothness=1e4).fit(DIGITS[:600])
    new = DIGITS[600:1000]
    assert round_trip_error(digits_model, new) < 0.99 * round_trip_error(switched_off, new)


def test_a_heavy_prior_does_not_ruin_the_kernel():
    Y = train_test_split(load_oil().data, test_size=0.2, random_state=0)[0]
    assert BCGPLVM(smoothness=1e4).fit(Y).noise_variance_ < 0.05 * Y.var(0).mean()


@pytest.mark.parametrize(("n_components", "most"), [(10, 0.85), (30, 1)])
def test_more_dimensions_do_better_than_pca(n_components, most):
    ours, pca = (
        round_trip_error(kind(n_components).fit(DIGITS[:600]), DIGITS[1200:])
        for kind in (BCGPLVM, PCA)
    )
    assert ours <= most * pca


def test_flat_data_gets_the_linear_mapping_and_keeps_it():
    rng = np.random.default_rng(0)
    Y = rng.normal(size=(80, 4)) @ rng.normal(size=(4, 9)) + 0.05 * rng.normal(size=(80, 9))
    model = BCGPLVM(4, warm_start=True).fit(Y[:40]).fit(Y[:60])
    assert isinstance(model.model_.choices.mapping, LinearMapping)
    assert round_trip_error(model, Y[60:]) < 1.05 * round_trip_error(PCA(4).fit(Y[:60]), Y[60:])


def test_far_rows_land_far_away(digits_model):
    points = KDTree(digits_model.embedding_)
    ordinary, far = (points.query(digits_model.transform(c * DIGITS[600:800]))[0] for c in (1, 10))
    assert np.mean(far > np.quantile(ordinary, 0.95)) >= 0.9


def test_a_warm_start_makes_room_for_new_classes(digits_model):
    Y, labels = DIGITS[:600], load_digits().target[:600]
    warm = BCGPLVM(warm_start=True).fit(Y[labels < 5]).fit(Y)
    errors = [metrics.nearest_neighbour_errors(m.embedding_, labels) for m in (warm, digits_model)]
    assert errors[0] <= 2 * errors[1] + 3


def test_a_warm_start_on_a_few_more_rows_leaves_the_map_in_place(digits_model):
    before = digits_model.embedding_
    after = deepcopy(digits_model).set_params(warm_start=True).fit(DIGITS[:620]).embedding_[:600]
    assert procrustes(before, after)[2] < 0.01


def test_new_digits_come_back_well_and_within_their_intervals():
    Y, new = np.split(np.random.default_rng(0).permutation(DIGITS), [1000])
    model, pca = BCGPLVM().fit(Y), PCA(2).fit(Y)
    mean, std = model.inverse_transform(model.transform(new), return_std=True)
    assert (mean - new).std() < 0.7 * (pca.inverse_transform(pca.transform(new)) - new).std()
    assert 0.9 <= np.mean(abs(mean - new) < 1.96 * std) <= 0.98


@pytest.mark.parametrize("row", range(6))
def test_the_mapping_is_continuous_between_clusters(digits_model, row):
    model, (first, last), longest = digits_model, DIGITS[700 + row :][:2], []
    for _ in range(5):  # each time, zoom in on the longest step
        rows = np.linspace(first, last, 300)
        steps = np.linalg.norm(np.diff(model.transform(rows), axis=0), axis=1)
        (first, last), longest = rows[steps.argmax() :][:2], [*longest, steps.max()]
    assert longest[-1] < longest[0] / 100
