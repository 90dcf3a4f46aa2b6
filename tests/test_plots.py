import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure

from bcgplvm import BCGPLVM, GPLVM
from bcgplvm.plots import plot_explained, plot_history, plot_latent, plot_relevance, plot_skeleton

ANGLE = np.linspace(0, 5, 40)
X = np.c_[np.cos(ANGLE), np.sin(ANGLE)]
Y = np.c_[X, X**2, ANGLE] + np.random.default_rng(0).normal(0, 0.05, (40, 5))


def fit(n_components=2, **settings):
    return GPLVM(n_components, max_iter=15, tol=0, verbose=False, **settings)


@pytest.fixture(scope="module")
def model():
    return fit().fit(Y)


@pytest.fixture
def ax():
    """Axes on a bare figure, which must render once the test has drawn on it."""
    figure = Figure(layout="constrained")
    yield figure.subplots()
    figure.savefig(io.BytesIO(), dpi=30)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def drawn(ax):
    return np.concatenate([marks.get_offsets() for marks in ax.collections])


def test_each_class_is_drawn_at_its_own_points(ax):
    labels = np.arange(40) % 3
    assert plot_latent(X, labels, markers="x+s", ax=ax) is ax
    assert legend(ax) == ["0", "1", "2"]
    for label, marks in enumerate(ax.collections):
        np.testing.assert_array_equal(marks.get_offsets(), X[labels == label])
    assert not ax.images


def test_the_background_is_the_precision_at_each_place(model, ax):
    [image] = plot_latent(model, ax=ax).images
    left, right, bottom, top = image.get_extent()
    assert image.origin == "lower"
    place = [left + 0.705 * (right - left), bottom + 0.205 * (top - bottom)]
    _, std = model.inverse_transform([place], return_std=True)
    assert image.get_array()[20, 70] == pytest.approx(1 / np.mean(std**2))


def test_labels_stay_text(ax):
    labels = ["$5 to $6", r"$\nonsense$", "<b>x</b>", "_a"]
    plot_latent(X, pd.Series(labels * 10, name="$a$ or $b$"), ax=ax)
    svg = io.StringIO()
    with rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    for text in ["$5 to $6", r"$\nonsense$", "&lt;b&gt;x&lt;/b&gt;", "_a", "$a$ or $b$"]:
        assert f">{text}</text>" in svg.getvalue()


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([1, 2, np.nan, 10] * 10, ["1", "2", "10", "no label"]),
        (["b", None, "a", np.nan] * 10, ["a", "b", "no label"]),
        (pd.array([True, False, None, True] * 10), ["False", "True", "no label"]),
        (pd.Categorical(["low", "high"] * 20, ["low", "unused", "high"]), ["low", "high"]),
        ([None] * 40, ["no label"]),
        ([1, "a"] * 20, ["1", "a"]),
    ],
)
def test_kinds_of_label(labels, expected, ax):
    assert legend(plot_latent(X, labels, ax=ax)) == expected
    assert len(drawn(ax)) == 40


def test_a_quantity_gets_a_colour_bar(ax):
    plot_latent(X, pd.Series(np.r_[np.nan, ANGLE[1:]], name=r"$\x$"), ax=ax)
    np.testing.assert_array_equal(ax.collections[0].get_array(), ANGLE[1:])
    assert ax.collections[0].colorbar.ax.get_ylabel() == r"$\x$"
    assert legend(ax) == ["no label"]


def test_the_smallest_of_many_classes_are_pooled(ax):
    labels = pd.Categorical(np.repeat(np.arange(30), np.arange(30) + 1))
    plot_latent(np.zeros((len(labels), 2)), labels, ax=ax)
    assert legend(ax) == [*map(str, range(10, 30)), "10 more"]
    styles = {
        (c.get_facecolor().tobytes(), c.get_paths()[0].vertices.tobytes()) for c in ax.collections
    }
    assert len(styles) == 21


def test_identifiers_get_no_legend(ax):
    assert plot_latent(X, [f"sample {n}" for n in range(40)], ax=ax).get_legend() is None
    assert len(drawn(ax)) == 40


def test_a_long_label_is_shortened(ax):
    [text] = legend(plot_latent(X, ["a" * 500 + "z"] * 40, ax=ax))
    assert len(text) == 32
    assert text.endswith("z")


def test_one_dimension_is_drawn_against_the_row(ax):
    model = fit(1).fit(Y)
    plot_latent(model, path=True, ax=ax)
    np.testing.assert_array_equal(drawn(ax), np.c_[model.embedding_, np.arange(40)])
    assert (ax.get_ylabel(), len(ax.images)) == ("row", 1)


def test_the_most_relevant_dimensions_are_shown(ax, monkeypatch):
    model = fit(3).fit(Y)
    monkeypatch.setattr(GPLVM, "relevance_", np.array([0.1, 0.3, 0.6]))
    plot_latent(model, precision=True, ax=ax)
    np.testing.assert_array_equal(drawn(ax), model.embedding_[:, 1:])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("latent 2", "latent 3")


def test_chosen_dimensions(ax):
    np.testing.assert_array_equal(drawn(plot_latent(Y, dimensions=(4, 0), ax=ax)), Y[:, [4, 0]])


def test_sequences_are_not_joined(ax):
    model = fit(prior="dynamics").fit(Y, lengths=[15, 25])
    path, starts = plot_latent(model, path=True, ax=ax).lines
    points = model.embedding_
    np.testing.assert_array_equal(path.get_xydata(), [*points[:15], [np.nan] * 2, *points[15:]])
    np.testing.assert_array_equal(starts.get_xydata(), points[[0, 15]])


def test_a_crowd_is_thinned_but_keeps_its_outlier_and_its_tear(ax):
    crowd = np.random.default_rng(0).normal(size=(1_000_000, 2))
    crowd[1234] = 9
    plot_latent(crowd, np.arange(len(crowd)) % 3, path=True, ax=ax)
    for points in drawn(ax), ax.lines[0].get_xydata():
        assert len(points) < 20_000
        assert (points == 9).all(axis=1).any()


def test_a_skeleton_joins_its_markers(ax):
    pose = np.arange(9.0)
    assert plot_skeleton(pose, [(0, 2)], ax, azimuth=90) is ax
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[1, 2], [7, 8]])


def test_history(model, ax):
    np.testing.assert_array_equal(plot_history(model, ax).lines[0].get_ydata(), model.history_)


def test_explained_shares_are_sorted_and_names_stay_text(curve, ax):
    names = np.array(["$a^$", "b", "c", "d", "e" * 99])
    model = GPLVM(max_iter=3, tol=0).fit(pd.DataFrame(curve, columns=names))
    order = np.argsort(-model.explained_share_, kind="stable")
    widths = [bar.get_width() for bar in plot_explained(model, ax=ax).patches]
    np.testing.assert_array_equal(widths, model.explained_share_[order])
    assert [text.get_text()[:4] for text in ax.get_yticklabels()] == [n[:4] for n in names[order]]
    ax.figure.draw_without_rendering()
    ax.clear()
    assert "top 2 of 5" in plot_explained(model, 2, ax).get_xlabel()


def test_relevance(model, ax):
    heights = [bar.get_height() for bar in plot_relevance(model, ax).patches]
    np.testing.assert_array_equal(heights, model.relevance_)


def test_pyplot_is_left_alone():
    script = """
import io, sys
from matplotlib.figure import Figure
from bcgplvm.plots import plot_latent
ax = plot_latent([[n, n] for n in range(30)], range(30), ax=Figure().subplots())
ax.figure.savefig(io.BytesIO())
print("matplotlib.pyplot" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.parametrize(
    ("plot", "arguments", "options", "message"),
    [
        (plot_latent, [BCGPLVM()], {}, "fitted model"),
        (plot_history, [BCGPLVM()], {}, "fitted model"),
        (plot_relevance, [X], {}, "fitted model"),
        (plot_explained, [X], {}, "fitted model"),
        (plot_latent, [[[0, np.nan]]], {}, "row 0, column 1"),
        (plot_latent, [X, [1, 2]], {}, "each of the 40 rows"),
        (plot_latent, [X], {"path": [10, 10]}, "add up to the 40 rows"),
        (plot_latent, [X], {"precision": True}, "need the fitted model"),
        (plot_latent, [X], {"dimensions": (0, 2)}, "from 0 to 1"),
        (plot_latent, [X, [0, 1] * 20], {"markers": "o"}, "2 classes"),
        (plot_skeleton, [np.zeros(7), [(0, 1)]], {}, "7 values"),
        (plot_skeleton, [np.zeros((2, 6)), [(0, 1)]], {}, "one pose"),
        (plot_skeleton, [np.zeros(6), [(0, 2)]], {}, "marker 2"),
        (plot_skeleton, [np.zeros(6), [0, 1]], {}, "pairs"),
    ],
)
def test_bad_input_is_named(plot, arguments, options, message):
    with pytest.raises(ValueError, match=message):
        plot(*arguments, **options, ax=Figure().subplots())
