"""An open explorer, as its reader sees it, and the rows that the tests show in it."""

import shutil
from base64 import b64decode
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect

from bcgplvm import BCGPLVM

ANGLE = np.linspace(0, 5, 40)
Y = np.sin(ANGLE[:, None] + np.arange(12)) + np.random.default_rng(0).normal(0, 0.05, (40, 12))
at_each_width = pytest.mark.parametrize("width", [390, 900, 1280])


def fit(data=Y, kind=BCGPLVM, **settings):
    return kind(**{"max_iter": 30, "tol": 0} | settings).fit(data)


def program(name):
    return shutil.which(name) or pytest.fail(f"This test needs {name} on the PATH.")


def image_at(address):
    return (255 * imread(BytesIO(b64decode(address.partition(",")[2])))).round()


class Visit:
    def __init__(self, tab, frame=None):
        self.tab, self.frame = tab, frame or tab.main_frame
        self.frame.wait_for_selector("#marks[data-drawn]")
        self.settle()

    def __getitem__(self, selector):
        return self.frame.locator(selector)

    def settle(self):
        self.frame.evaluate(
            "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )

    def press(self, name):
        self.frame.get_by_role("button", name=name, exact=True).first.click()
        self.settle()

    def pixel(self, across, up):
        """A place on the screen, given in shares of the map's sides."""
        self["#map"].scroll_into_view_if_needed()
        box = self["#map"].bounding_box()
        return np.array([box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"]])

    def move(self, pixel):
        self.tab.mouse.move(*map(round, pixel))
        self.settle()
        return self.point

    def pixels_of(self, spots, dimensions=(0, 1)):
        """Where some latent `spots` are on the screen, found by pointing at two others."""
        a, b = self.pixel(0.2, 0.2).round(), self.pixel(0.8, 0.8).round()
        at_a, at_b = (self.move(pixel)[list(dimensions)] for pixel in (a, b))
        return a + (spots - at_a) * (b - a) / (at_b - at_a)

    def drag(self, first, *others):
        self.move(first)
        self.tab.mouse.down()
        for pixel in others:
            self.move(pixel)
        self.tab.mouse.up()
        self.settle()

    def find(self, words):
        self["#search"].fill(words)
        self.settle()

    def colour_by(self, name):
        self["#colour"].select_option(label=name)
        expect(self["#legend"]).not_to_contain_text("Working")
        self.settle()

    def download(self):
        with self.tab.expect_download() as download:
            self.press("Download ids")
        return download.value.path()

    @property
    def point(self):
        return np.array(self["#place"].get_attribute("data-point").split(","), float)

    @property
    def drawn(self):
        return int(self["#marks"].get_attribute("data-drawn"))

    def table(self, selector="#profile"):
        script = "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
        return pd.DataFrame(self[f"{selector} tbody tr"].evaluate_all(script)).set_index(0)

    def prediction(self):
        """The means and the deviations, from the text that is shown."""
        mean, reach = self.table()[2].str.split("±", expand=True).astype(float).to_numpy().T
        return mean, reach / 1.96

    def pixels(self, selector):
        return image_at(self[selector].first.evaluate("(canvas) => canvas.toDataURL()"))

    def ink(self, selector, pixels):
        """The canvas's colour and opacity at some places on the screen."""
        box, image = self[selector].bounding_box(), self.pixels(selector)
        x, y = (np.atleast_2d(pixels) - [box["x"], box["y"]]).astype(int).T
        return image[y, x]

    def assert_predicts(self, model):
        wanted = model.inverse_transform(self.point[None], return_std=True, expected=True)
        (mean, std), (own_mean, own_std) = np.array(wanted)[:, 0], self.prediction()
        np.testing.assert_array_less(abs(own_mean - mean), 0.1 * std)
        np.testing.assert_allclose(own_std, std, rtol=0.12)
