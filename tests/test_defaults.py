"""What the defaults promise, for one seed. The notebook "Beyond the paper" runs five."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

from bcgplvm import BCGPLVM, metrics
from bcgplvm.datasets import load_oil, load_stick, load_vowels

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(("load", "most"), [(load_vowels, 24), (load_oil, 3)])
def test_neighbours_stay_together(load, most):
    data = load()
    X = BCGPLVM().fit_transform(data.data)
    assert metrics.nearest_neighbour_errors(X, data.target) <= most


@pytest.mark.parametrize("settings", [{}, {"tol": 0, "max_iter": 10_000}])
def test_the_stick_man_stays_whole_and_gains_likelihood(settings):
    Y = load_stick().data
    model, pinned = BCGPLVM(**settings).fit(Y), BCGPLVM(smoothness=1000).fit(Y)
    assert metrics.jump(model.embedding_) <= 3
    assert model.log_likelihood_ > pinned.log_likelihood_ + 0.03 * Y.size


def test_new_digits_come_back_well_and_within_their_intervals():
    Y, new = np.split(np.random.default_rng(0).permutation(load_digits().data), [1440])
    model, pca = BCGPLVM().fit(Y), PCA(2).fit(Y)
    mean, std = model.inverse_transform(model.transform(new), return_std=True)
    assert (mean - new).std() < 0.7 * (pca.inverse_transform(pca.transform(new)) - new).std()
    assert 0.9 <= np.mean(abs(mean - new) < 1.96 * std) <= 0.98


def test_the_mapping_is_continuous_between_clusters():
    Y = load_digits().data[:300]
    model = BCGPLVM().fit(Y)
    steps = [
        abs(np.diff(model.transform(np.linspace(Y[0], Y[1], n)), axis=0)).max()
        for n in (1000, 10_000)
    ]
    assert steps[1] < steps[0] / 5
