import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import manifold
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier

from bcgplvm import metrics
from bcgplvm.metrics import (
    continuity,
    held_out_errors,
    jump,
    nearest_neighbour_errors,
    relative_rmse,
    trustworthiness,
)

tree_and_scan = pytest.mark.parametrize("width", [2, 9])


def classes(n, width, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=n)
    return rng.normal(size=(n, width)) + labels[:, None] / 2, labels


@settings(max_examples=25, derandomize=True, deadline=None)
@given(n=st.integers(3, 80), width=st.integers(1, 9), data=st.data())
def test_rank_measures_equal_scikit_learns(n, width, data):
    k = data.draw(st.integers(1, (n - 1) // 2))
    Y, _ = classes(n, width)
    X = Y[:, :2] + classes(n, 1, seed=1)[0]
    assert trustworthiness(Y, X, k) == pytest.approx(manifold.trustworthiness(Y, X, n_neighbors=k))
    assert continuity(Y, X, k) == pytest.approx(manifold.trustworthiness(X, Y, n_neighbors=k))


def test_tied_distances_stay_close_to_scikit_learn():
    Y = load_digits().data[:500]
    X = Y @ np.random.default_rng(0).normal(size=(64, 2))
    expected = manifold.trustworthiness(Y, X, n_neighbors=12)
    assert trustworthiness(Y, X) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("copies", [1, 5, 30])
def test_a_perfect_map_scores_one_despite_copies(copies):
    X = np.repeat(classes(20, 2)[0], copies, axis=0)
    Y = X @ np.linalg.qr(classes(7, 2)[0])[0].T
    assert trustworthiness(Y, X) == continuity(Y, X) == 1


def test_a_collapsed_map_tears_nothing_and_deserves_no_trust():
    Y, _ = classes(200, 5)
    assert continuity(Y, np.zeros((200, 2))) == 1
    assert trustworthiness(Y, np.zeros((200, 2))) < 0.65


def test_many_neighbours_among_few_rows():
    # With 2 neighbours among 4 rows, a row is charged in full when its farthest row changes.
    Y, X = [[0], [1], [3], [7]], [[0], [7], [3], [1]]
    assert trustworthiness(Y, X, 2) == 0


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e8)])
def test_units_and_origin_do_not_matter(scale, offset):
    Y, labels = classes(100, 9)
    moved = Y * scale + offset
    assert trustworthiness(moved, Y[:, :2]) == pytest.approx(trustworthiness(Y, Y[:, :2]))
    assert nearest_neighbour_errors(moved, labels) == nearest_neighbour_errors(Y, labels)


@tree_and_scan
def test_errors_match_a_dense_search(width, monkeypatch):
    monkeypatch.setattr(metrics, "_BLOCK_SIZE", 7000)
    X, labels = classes(300, width)
    X[0] = 1e9
    labels[0] = -1
    nearest = (cdist(X, X) + np.diag(np.full(300, np.inf))).argmin(axis=1)
    assert nearest_neighbour_errors(X, labels) == np.sum(labels[nearest] != labels)


@tree_and_scan
def test_held_out_errors_match_a_classifier(width):
    train, (X, labels) = classes(300, width), classes(80, width, seed=1)
    predicted = KNeighborsClassifier(1).fit(*train).predict(X)
    assert held_out_errors(*train, X, labels) == np.sum(predicted != labels)
    assert held_out_errors(X[:1], [0], X, labels) == np.sum(labels != 0)


@tree_and_scan
def test_a_copy_is_a_neighbour_but_the_row_itself_is_not(width):
    X = classes(10, width)[0]
    assert nearest_neighbour_errors(np.r_[X, X], np.arange(20)) == 20
    assert nearest_neighbour_errors(np.tile(X, (5, 1)), np.arange(50) % 10) == 0
    assert nearest_neighbour_errors(X[:2], ["a", "b"]) == 2


@pytest.mark.parametrize(
    "labels",
    [
        ["a", None, "a", "b"],
        ["a", np.nan, "a", "b"],
        [1, np.nan, 1, 2],
        pd.array(["a", pd.NA, "a", "b"]),
        pd.Categorical(["a", None, "a", "b"]),
    ],
)
def test_unlabelled_rows_are_left_out(labels):
    assert nearest_neighbour_errors([[0], [1], [3], [9]], labels) == 1


def test_sampled_estimates_are_repeatable_and_close(monkeypatch):
    Y, labels = classes(2000, 9)

    def measure():
        return trustworthiness(Y, Y[:, :2]), nearest_neighbour_errors(Y, labels) / len(Y)

    exact = measure()
    monkeypatch.setattr(metrics, "_MAX_PAIRS", 1)
    trust, error_rate = measure()
    assert (trust, error_rate) == measure() != exact
    assert trust == pytest.approx(exact[0], abs=0.01)
    assert error_rate == pytest.approx(exact[1], abs=0.06)


def test_many_rows_need_little_memory(monkeypatch):
    monkeypatch.setattr(metrics, "_MAX_PAIRS", 1)
    monkeypatch.setattr(metrics, "_BLOCK_SIZE", 2**18)
    Y, labels = classes(30_000, 9)
    tracemalloc.start()
    trustworthiness(Y, Y[:, :2])
    nearest_neighbour_errors(Y, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * Y.nbytes


def test_a_heap_of_identical_points():
    assert nearest_neighbour_errors(np.zeros((200_000, 2)), np.arange(200_000)) == 200_000


def test_jump():
    assert jump([[0, 0], [3, 4], [3, 5], [3, 6]]) == 5
    assert jump([[0], [1]]) == jump([[0], [0], [0]]) == 1
    assert jump([[0], [0], [0], [1]]) == np.inf


def test_relative_rmse():
    Y, _ = classes(50, 3)
    assert relative_rmse(Y, Y + 2) == pytest.approx(2 / np.sqrt(Y.var(axis=0).mean()))
    Y[::3, 1] = np.nan
    assert relative_rmse(Y, np.tile(np.nanmean(Y, axis=0), (50, 1))) == pytest.approx(1)


@pytest.mark.parametrize(
    ("measure", "arguments", "message"),
    [
        (trustworthiness, (np.eye(13), np.eye(13)), "12 for 13 rows"),
        (trustworthiness, (np.eye(5), np.eye(5), 0), "at least 1"),
        (continuity, (np.eye(20), np.eye(21)), "same rows"),
        (continuity, ([[0, 1], [np.nan, 2]], np.eye(2)), "Y holds nan at row 1, column 0"),
        (nearest_neighbour_errors, ([[0]], ["a"]), "at least 2 labelled rows"),
        (nearest_neighbour_errors, (np.eye(3), [0, 1]), "each of the 3 rows"),
        (held_out_errors, (np.eye(2), [0, 1], [[0]], [0]), "1 columns"),
        (held_out_errors, ([[0]], [None], [[0]], [0]), "one labelled row"),
        (jump, ([[0, 1]],), "at least 2 rows"),
        (jump, ([0, 1],), r"shape is \(2,\)"),
        (relative_rmse, (np.eye(2), np.eye(3)), "shape"),
        (relative_rmse, (np.full((3, 2), 0.1), np.ones((3, 2))), "No column"),
    ],
)
def test_bad_input_is_named(measure, arguments, message):
    with pytest.raises(ValueError, match=message):
        measure(*arguments)
