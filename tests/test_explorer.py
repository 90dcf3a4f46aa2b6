"""What can be checked without a browser; tests/browser has the rest."""

import html
import importlib
import re
import sys

import numpy as np
import pytest

from bcgplvm import GPLVM
from bcgplvm.explorer import explore

Y = np.random.default_rng(0).normal(size=(30, 2)) @ np.random.default_rng(1).normal(size=(2, 6))


@pytest.fixture(scope="module")
def model():
    return GPLVM(max_iter=5, tol=0, verbose=False).fit(Y)


class Ramp:
    """A stand-in for a model that is too large to fit in a test."""

    standardise_ = False

    def __init__(self, n_rows, n_columns):
        self.embedding_ = np.random.default_rng(0).uniform(size=(n_rows, 2))
        self.weights = np.random.default_rng(1).normal(size=(2, n_columns))

    def inverse_transform(self, X, return_std=False, expected=False):
        mean = X @ self.weights
        return (mean, np.broadcast_to(1.0, mean.shape)) if return_std else mean


def test_the_page_is_saved_whole_and_links_to_nothing(model, tmp_path):
    page = explore(model, ["é", "母", "x"] * 10)
    page.save(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_bytes().decode() == page.html
    markup = re.sub(r"(<script[^>]*>).*?</script>", r"\1", page.html, flags=re.DOTALL)
    assert not re.search(r"\b(src|href)=", markup)


def test_a_notebook_shows_the_same_page(model):
    page = explore(model)
    assert html.unescape(re.search('srcdoc="([^"]*)"', page._repr_html_())[1]) == page.html
    assert len(repr(page)) < 100


def test_a_label_cannot_end_the_script(model):
    assert "<b>marked" not in explore(model, ["</script><b>marked"] * 30).html


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "options"),
    [(300_000, 3, {}), (30, 3000, {}), (30, 10_000, {"image_shape": (100, 100)})],
)
def test_the_page_has_a_bounded_size(n_rows, n_columns, options):
    page = explore(Ramp(n_rows, n_columns), np.arange(n_rows), **options)
    assert len(page.html) < 8e6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image_shape": (2, 2)}, "6 columns"),
        ({"image_shape": (-2, -3)}, "6 columns"),
        ({"bones": [(0, 2)]}, "marker 2"),
        ({"bones": [(0, 1)], "image_shape": (2, 3)}, "not both"),
        ({"labels": [1, 2]}, "each of the 30 rows"),
    ],
)
def test_bad_options_are_named(model, options, message):
    with pytest.raises(ValueError, match=message):
        explore(model, **options)


@pytest.mark.parametrize("unfitted", [GPLVM(), Y])
def test_a_fitted_model_is_needed(unfitted):
    with pytest.raises(ValueError, match="fitted model"):
        explore(unfitted)


def test_without_bokeh_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "bokeh", None)
    monkeypatch.delitem(sys.modules, "bcgplvm.explorer")
    with pytest.raises(ImportError, match=r"bcgplvm\[explorer\]"):
        importlib.import_module("bcgplvm.explorer")
