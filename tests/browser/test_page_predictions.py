"""The page predicts what the model does, for any model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from visits import ANGLE, Y, at_each_width, fit

from bcgplvm import GPLVM, BayesianGPLVM
from bcgplvm.explorer import explore
from bcgplvm.kernels import RBF, Linear, Matern32, Stationary


class Cauchy(Stationary):
    def profile(self, r2):
        return 1 / (1 + r2), -1 / (1 + r2) ** 2


@dataclass
class Opaque(RBF):
    def cross(self, params, A, B):
        return super().cross(params, A, B)


GAPPY = np.where((np.arange(40)[:, None] // 10 == np.arange(12)) & (np.arange(12) < 2), np.nan, Y)
WORDS = pd.DataFrame(abs(Y).round(1)).assign(side=np.where(ANGLE < 2, "a", "b")).rename(columns=str)
MODELS = {
    "default": {},
    "the paper's": {"mapping": "kernel", "kernel": "rbf+bias", "prior": "gaussian", "init": "pca"},
    "mixed units": {"data": Y * 10.0 ** np.arange(-9, 15, 2) + 5},
    "sparse": {"n_inducing": 10, "approximation": "fitc"},
    "gaps": {"data": GAPPY},
    "sparse, with gaps": {"data": GAPPY, "n_inducing": 15, "noise": "shared"},
    "categories": {"data": WORDS.iloc[:, ::-1]},
    "one dimension": {"n_components": 1},
    "four dimensions": {"n_components": 4, "kernel": Matern32(ard=True) * RBF() + Linear(ard=True)},
    "views": {
        "kind": BayesianGPLVM,
        "n_components": 3,
        "views": [range(0, 12, 2), range(1, 12, 2)],
    },
    "a plugin's profile": {"kind": GPLVM, "kernel": Cauchy()},
    "a plugin's own code": {"kernel": Opaque()},
}


@pytest.mark.parametrize("settings", MODELS.values(), ids=MODELS)
def test_predictions_are_the_models_own_at_any_zoom(visit, settings):
    model = fit(**settings)
    page = visit(explore(model))
    for place in np.random.default_rng(0).uniform(0.2, 0.8, (6, 2)):
        page.move(page.pixel(*place))
        page.assert_predicts(model)
    page.find("8")
    np.testing.assert_allclose(page.point, model.embedding_[7], atol=1e-6)
    page.assert_predicts(model)
    page.move(page.pixel(0.5, 0.4))
    page.tab.mouse.wheel(0, -1500)
    step = page.move(page.pixel(0.51, 0.4)) - page.move(page.pixel(0.52, 0.4))
    assert 0 < abs(step).max() < np.ptp(model.embedding_) / 1000
    page.assert_predicts(model)
    expect(page["#about"]).not_to_contain_text("model's own")


@at_each_width
@pytest.mark.parametrize("kernel", [RBF(), Opaque()])
def test_far_from_the_rows_the_page_is_current_or_blank_and_grey(visit, kernel):
    page = visit(explore(model := fit(kernel=kernel)))
    expect(page["#shading"]).to_have_attribute("aria-busy", "false")
    assert page.ink("#shading", page.pixels_of(model.embedding_))[:, 0].mean() > 240
    for _ in range(4):
        page.drag(page.pixel(0.1, 0.5), page.pixel(0.9, 0.5))
    assert page.move(page.pixel(0.5, 0.5))[0] < 2 * model.embedding_.min()
    if isinstance(kernel, Opaque):
        assert not page.table()[2].any()
    else:
        page.assert_predicts(model)
    expect(page["#shading"]).to_have_attribute("aria-busy", "false")
    assert page.pixels("#shading")[..., 0].max() < 200


@pytest.mark.parametrize("shape", [(3, 4), (2, 2, 3)])
def test_the_image_is_the_prediction(visit, model, shape):
    page = visit(explore(model, image_shape=shape))
    for row in 10, 30:
        page.find(str(row + 1))
        wanted = model.inverse_transform(model.embedding_[[row]]).reshape(*shape[:2], -1).mean(-1)
        shown = page.pixels("#pictures canvas")[..., 0]
        assert np.corrcoef(shown.ravel(), wanted.ravel())[0, 1] > 0.995


@at_each_width
def test_the_skeleton_has_the_predicted_heights(visit, model):
    page, found = visit(explore(model, bones=[(0, 1), (1, 3)])), []
    for row in 5, 15, 25, 35:
        page.find(str(row + 1))
        heights = model.inverse_transform(model.embedding_[[row]])[0, [2, 5, 11]]
        inked = np.flatnonzero(page.pixels("#pictures canvas")[..., 3].any(1))
        found += [(heights.max(), inked[0] + 2), (heights.min(), inked[-1] - 2)]
    assert np.corrcoef(np.transpose(found))[0, 1] < -0.999


@at_each_width
def test_any_two_dimensions_can_be_chosen(visit):
    model = fit(n_components=3)
    page = visit(explore(model, dimensions=(2, 0)))
    for dimensions in (2, 0), (2, 1), (1, 2):
        page["#up"].select_option(index=dimensions[1])
        page.settle()
        pixels = page.pixels_of(model.embedding_[:, dimensions], dimensions)
        assert page.ink("#marks", pixels)[:, 3].all()
        page.move(pixels[20])
        hidden, row = 3 - sum(dimensions), int(page["#nearest"].text_content()) - 1
        assert page.point[hidden] == pytest.approx(model.embedding_[row, hidden], abs=1e-6)


@at_each_width
def test_sequences_show_their_paths_and_direction(visit):
    model = fit(prior="dynamics").fit(Y[::3], lengths=[6, 8])
    page = visit(explore(model))
    pixels = page.pixels_of(model.embedding_)
    page.move(page.pixel(0.01, 0.99))
    box, ink = page["#map"].bounding_box(), page.pixels("#map")[..., 3]
    inked = np.argwhere(ink > 40)[:, ::-1] + [box["x"] + 0.5, box["y"] + 0.5]
    middles, steps = (pixels[1:] + pixels[:-1]) / 2, np.diff(pixels, axis=0)
    joined = [np.linalg.norm(inked - middle, axis=1).min() < 2 for middle in middles]
    assert joined == [step != 5 for step in range(13)]

    longest = np.argmax(np.linalg.norm(steps, axis=1) * joined)
    offsets = (
        (inked - middles[longest]) @ [1, 1j] * np.exp(-1j * np.angle(steps[longest] @ [1, 1j]))
    )
    barbs = offsets[(abs(offsets) < 8) & (abs(offsets.imag) > 2.5)]
    assert barbs.real.mean() < -1  # an arrowhead is wide at the back
    expect(page["#colour"]).to_have_value("time")


@at_each_width
def test_a_bayesian_model_shows_its_deviations(visit):
    model = fit(kind=BayesianGPLVM, n_components=2)
    page = visit(explore(model))
    edge = model.embedding_[20] + 2.45 * model.embedding_std_[20] * [[1, 0], [0, 1], [-1, 0]]
    around = np.stack(np.meshgrid(*2 * [[-1, 0, 1]]), -1).reshape(-1, 2)
    pixels = page.pixels_of(edge)
    assert all(page.ink("#map", pixel + around)[:, 3].any() for pixel in pixels)
    expect(page["#key"]).to_contain_text("ellipse")
