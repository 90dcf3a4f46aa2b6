"""The explorer in headless Chromium. Needs Playwright, and `chromium` on the PATH."""

import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from bcgplvm import BCGPLVM
from bcgplvm.explorer import explore

OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
ANGLE = np.linspace(0, 5, 40)
Y = np.sin(ANGLE[:, None] + np.arange(12)) + np.random.default_rng(0).normal(0, 0.05, (40, 12))
AWKWARD = [
    "<b>x</b>",
    "$5 to $6",
    "$$x^2$$",
    "</script><script>document.title = 'ran'</script>",
    "<img src=x onerror=\"document.title = 'ran'\">",
    "<!-- &amp; é母 {{ x }}",
]


def fit(data=Y, **settings):
    return BCGPLVM(max_iter=30, tol=0, verbose=False, **settings).fit(data)


@pytest.fixture(scope="module")
def model():
    return fit()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.fail("These tests need chromium on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS)


class Visit:
    """An open explorer, as its user sees it."""

    def __init__(self, tab):
        self.tab, self.frame = tab, tab.frames[-1]
        self.caption = self.frame.get_by_text("Nearest row")
        self.caption.wait_for()

    def point_at(self, x, y):
        pixel = self.frame.evaluate(
            """([x, y]) => {
                const map = Bokeh.index.get_one(Bokeh.documents[0].get_model_by_name("map"))
                const {left, top} = map.el.getBoundingClientRect()
                return [left + map.frame.x_scale.compute(x), top + map.frame.y_scale.compute(y)]
            }""",
            [float(x), float(y)],
        )
        self.tab.mouse.move(*pixel)

    def point_at_row(self, model, row):
        self.point_at(*model.embedding_[row])
        expect(self.caption).to_contain_text(f"Nearest row: {row}")

    def generated(self, field):
        return self.frame.evaluate(
            """(field) => {
                const {data} = Bokeh.documents[0].get_model_by_name("generated")
                return Array.from(field === "image" ? data.image[0] : data[field])
            }""",
            field,
        )


@pytest.fixture
def visit(browser, tmp_path):
    """Open a page from a file, and fail if it raises an error or asks for anything else."""
    tab, path, problems = browser.new_page(offline=True), tmp_path / "page.html", []
    tab.on("pageerror", lambda error: problems.append(error))
    tab.on("console", lambda line: line.type == "error" and problems.append(line.text))
    own = path.as_uri(), "blob:"  # Bokeh loads the page's own callback as a blob
    tab.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))

    def open_page(markup):
        path.write_bytes(markup.encode())
        tab.goto(path.as_uri())
        return Visit(tab)

    yield open_page
    tab.close()
    assert not problems


def predicted(model, row):
    mean, std = model.inverse_transform(model.embedding_[[row]], return_std=True)
    return mean[0], std[0]


def test_the_profile_follows_the_pointer(visit, model):
    page = visit(explore(model).html)
    for row in 10, 30:
        page.point_at_row(model, row)
        mean, std = predicted(model, row)
        np.testing.assert_allclose(page.generated("mean"), mean, atol=0.08)
        width = np.subtract(page.generated("upper"), page.generated("lower"))
        np.testing.assert_allclose(width, 2 * 1.96 * std, rtol=0.25)


def test_standardised_columns_share_an_axis(visit):
    data = Y * 10.0 ** np.arange(12) + 5
    model = fit(data, standardise=True)
    page = visit(explore(model).html)
    page.point_at_row(model, 20)
    expected = (predicted(model, 20)[0] - data.mean(axis=0)) / data.std(axis=0)
    np.testing.assert_allclose(page.generated("mean"), expected, atol=0.12)


@pytest.mark.parametrize("shape", [(3, 4), (2, 2, 3)])
def test_the_image_is_repainted(visit, model, shape):
    page = visit(explore(model, image_shape=shape).html)
    pictures = set()
    for row in 10, 30:
        page.point_at_row(model, row)
        expected = predicted(model, row)[0].reshape(shape[0] * shape[1], -1).mean(axis=1)
        np.testing.assert_allclose(page.generated("image"), expected, atol=0.08)
        pictures.add(page.frame.locator(".bk-Figure").last.screenshot())
    assert len(pictures) == 2


def test_the_skeleton_has_the_predicted_heights(visit, model):
    page = visit(explore(model, bones=[(0, 1), (1, 3)]).html)
    page.point_at_row(model, 25)
    heights = predicted(model, 25)[0][2::3]
    np.testing.assert_allclose(page.generated("y0"), heights[[0, 1]], atol=0.08)
    np.testing.assert_allclose(page.generated("y1"), heights[[1, 3]], atol=0.08)


def test_labels_and_column_names_stay_text(visit):
    model = fit(pd.DataFrame(Y, columns=AWKWARD + list("abcdef")))
    labels = np.repeat([*AWKWARD, None, "plain"], 5)
    page = visit(explore(model, labels).html)
    for row in range(2, 40, 5):
        page.point_at_row(model, row)
        assert page.caption.text_content() == f"Nearest row: {row} ({labels[row] or 'no label'})"
    assert page.tab.title() == "Latent space explorer"
    assert page.frame.locator("b, img").count() == 0


@pytest.mark.parametrize("n_components", [1, 3])
def test_other_numbers_of_dimensions(visit, n_components):
    model = fit(n_components=n_components)
    point = model.embedding_[20]
    page = visit(explore(model, ANGLE, dimensions=(2, 0) if n_components == 3 else None).html)
    page.point_at(*(point[[2, 0]] if n_components == 3 else (point[0], 3)))
    expect(page.caption).to_contain_text("Nearest row: 20")
    np.testing.assert_allclose(page.generated("mean"), predicted(model, 20)[0], atol=0.12)


def test_the_notebook_view_works(visit, model):
    page = visit(f'<body style="margin: 0">{explore(model)._repr_html_()}')
    page.point_at_row(model, 20)
    np.testing.assert_allclose(page.generated("mean"), predicted(model, 20)[0], atol=0.08)
