"""The search, the graph and the cost of a map, against dense formulas."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist, squareform
from sklearn.impute import KNNImputer

from bcgplvm import BCGPLVM, GPLVM
from bcgplvm._data.cells import Cells
from bcgplvm._data.gaps import FirstGuess, for_gaps
from bcgplvm._data.graph import Graph
from bcgplvm._data.neighbours import lowest
from bcgplvm._data.sne import divergence
from bcgplvm.landmarks import LandmarkMapping


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(k=st.integers(1, 30), more=st.integers(0, 2000), ties=st.booleans())
def test_the_lowest_scores_against_a_sort(k, more, ties):
    scores = normal(3, k + more).round(1 if ties else 15)
    found = lowest(scores, k)
    assert all(len(set(row)) == k for row in found)
    np.testing.assert_array_equal(
        np.sort(np.take_along_axis(scores, found, 1)), np.sort(scores)[:, :k]
    )


def test_cells_find_each_row_and_most_of_its_neighbours_whatever_the_batch():
    rows = normal(8000, 6)
    rows[:3] += 100  # too few to fill a list
    cells, squares = Cells.of(rows, 10), np.square(rows).sum(1)
    found, distances = cells.search(rows, rows, 10, squares)
    assert (found == np.arange(8000)[:, None]).any(1).all()
    assert (KDTree(rows).query(rows, 10)[1][:, :, None] == found[:, None]).any(2).mean() > 0.97
    np.testing.assert_allclose(distances, ((rows[found] - rows[:, None]) ** 2).sum(2), atol=1e-9)
    assert set(cells.search(rows[[77]], rows, 10, squares)[0][0]) == set(found[77])


def test_identical_rows_do_not_crowd_one_cell():
    rows = np.repeat(normal(2, 3), 10_000, axis=0)
    graph = Graph.of(rows - rows.mean(0))
    assert graph.P.sum() == pytest.approx(1, abs=0.01)
    assert graph.P[:10_000, 10_000:].sum() == 0


def dense_cost(P, X):
    tail = np.clip((500 / len(X)) ** 2, 1, 100)
    log_q = -tail * np.log1p(pdist(X, "sqeuclidean") / tail)
    return len(X) * (np.log(np.exp(log_q).sum()) - squareform((P + P.T).toarray()) @ log_q)


@pytest.mark.parametrize(
    "shape", [(12, 2), (200, 3), (700, 2), (3200, 1), (3200, 2), (3200, 3)], ids=str
)
def test_the_cost_and_its_slope_against_every_pair(shape):
    rows = normal(shape[0], 4)
    P, X = Graph.of(rows).P, len(rows) ** 0.5 / 5 * rows[:, : shape[1]]
    value, gradient = divergence(P, X)
    assert value == pytest.approx(dense_cost(P, X), rel=1e-3 if len(X) > 3000 else 1e-5)
    step = 1e-3 * gradient / gradient.std()
    ahead, behind = (divergence(P, X + sign * step)[0] for sign in (1, -1))
    assert (ahead - behind) / 2 == pytest.approx(np.vdot(gradient, step), rel=0.01)


@pytest.mark.parametrize(
    "model", [GPLVM(prior="neighbours"), BCGPLVM(mapping="mlp", prior="neighbours")], ids=repr
)
def test_the_prior_keeps_a_loop_whole_under_other_latents(curve, model):
    X = model.set_params(init="neighbours").fit_transform(curve)
    steps = np.linalg.norm(X - np.roll(X, 1, axis=0), axis=1)
    assert steps.max() < 4 * np.median(steps)


def test_rare_groups_are_kept_beyond_the_sample_and_the_landmarks():
    Y, groups = normal(14_000, 8), np.arange(14_000)[-80:].reshape(4, 20)
    Y[groups] = 6 * np.eye(4, 8)[:, None] + 0.1 * Y[groups]
    model = BCGPLVM(mapping=LandmarkMapping(n_landmarks=2000), n_inducing=20, max_iter=5, tol=0)
    X = model.set_params(noise="shared").fit_transform(Y)
    for group in groups:
        assert np.isin(KDTree(X).query(X[group], 11)[1], group).mean() >= 0.9
    np.testing.assert_allclose(model.transform(Y[::50]), X[::50], atol=1e-8)


def test_the_first_guess_beats_a_neighbour_average():
    Y = np.sin(normal(500, 3) @ normal(3, 12, seed=1) / 2) + 0.05 * normal(500, 12, seed=2)
    hidden = np.random.default_rng(3).random(Y.shape) < 0.15
    gappy = np.where(hidden, np.nan, Y)
    ours, theirs = for_gaps(gappy, FirstGuess(gappy)), KNNImputer().fit_transform(gappy)[hidden]
    assert (ours - Y[hidden]).std() < 0.8 * (theirs - Y[hidden]).std()
