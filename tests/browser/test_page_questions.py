"""What a reader asks of the page, on a phone, in a notebook's width and on a laptop."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from visits import ANGLE, Y, at_each_width, fit

from bcgplvm import BCGPLVM
from bcgplvm._page import rows
from bcgplvm.explorer import explore

pytestmark = at_each_width

NAMES = [f"column_{j + 1}" for j in range(12)]
IDS = [f"S{100 + i}" for i in range(40)]
CARRIED = pd.DataFrame({"half": np.repeat(["early", "late"], 20), "angle": ANGLE.round(3)})
AWKWARD = [
    "<b>x</b>",
    "$5 to $6",
    "=HYPERLINK(A1)",
    "</script><script>document.title = 'ran'</script>",
    "<img src=x onerror=\"document.title = 'ran'\">",
    "<!-- &amp; é母 ${x} $&",
    '@a, "b"; c',
    "-1+2",
]


def test_a_row_is_named_and_found(visit, model):
    page = visit(explore(model, ids=IDS, carried=CARRIED, table=Y))
    page.move(page.pixels_of(model.embedding_[39]))
    assert page["#nearest"].text_content() == "S139"
    assert page["#facts dd"].all_text_contents()[:2] == ["late", "5"]
    np.testing.assert_allclose(page.table()[4].astype(float), Y[39], atol=1e-3)
    page.find("s107")
    assert page["#nearest"].text_content() == "S107"
    page.find("EARLY")
    expect(page["#found"]).to_contain_text("20 rows found")
    page.press("S103")
    np.testing.assert_allclose(page.point, model.embedding_[3], atol=1e-6)
    expect(page["#about"]).to_contain_text("“id”, “half”, “angle”. It also holds their measured")

    page = visit(explore(model))
    page.move(page.pixels_of(model.embedding_[39]))
    assert page["#nearest"].text_content() == "40"
    expect(page["#about"]).to_contain_text("no other measured values")
    expect(page["#colour"]).not_to_contain_text("oddness")


def test_the_map_is_coloured_by_a_column_a_prediction_or_oddness(visit):
    table = Y[::3].copy()
    table[6, 3] += 0.6
    model = fit(table)
    page = visit(explore(model, carried=CARRIED[::3].reset_index(drop=True), table=table))
    choices = {
        "column_2": table[:, 1],
        "column_5 (predicted)": model.inverse_transform(model.embedding_)[:, 4],
        "oddness": np.log(model.p_values(table)),
    }
    for name, values in choices.items():
        page.colour_by(name)
        green = page.ink("#marks", page.pixels_of(model.embedding_))[:, 1]  # both ramps follow it
        assert np.corrcoef(green, values)[0, 1] > 0.9
    page.colour_by("half")
    colours = page.ink("#marks", page.pixels_of(model.embedding_))[:, 0]
    assert np.array_equal(colours == colours[0], np.arange(14) < 7)


def test_each_of_forty_classes_can_be_hidden_or_shown_alone(visit):
    model = fit(np.vstack([Y, Y + 0.01]), max_iter=0)
    page = visit(explore(model, np.arange(80) % 40))
    classes = page["#legend .class"]
    assert classes.all_text_contents() == [f"{k}only" for k in range(40)]
    assert len(set(classes.evaluate_all("(all) => all.map((c) => c.firstChild.toDataURL())"))) == 40
    page.press("37")
    assert page.drawn == 78
    classes.nth(39).get_by_text("only").click()
    page.colour_by("column_1 (predicted)")
    page.move(page.pixel(0.5, 0.5))
    assert (page.drawn, int(page["#nearest"].text_content()) % 40) == (2, 0)
    page.press("Select those shown")
    assert page.download().read_text("utf-8-sig").split() == ["row", "40", "80"]
    page.press("Show all")
    assert page.drawn == 80


@pytest.mark.parametrize("table", [Y, None], ids=["measured", "predicted"])
def test_a_selection_gives_its_ids_and_what_sets_it_apart(visit, model, table):
    page, X = visit(explore(model, ids=IDS, table=table)), model.embedding_
    pixels = page.pixels_of(X)
    across = np.sort(pixels[:, 0])
    cut = across[(gap := 10 + np.diff(across)[10:30].argmax()) : gap + 2].mean()
    (left, bottom), (_, top) = page.pixel(0.01, 0.01), page.pixel(1, 0.99)
    page.press("Select")
    page.drag((left, top), (cut, top), (cut, bottom), (left, bottom))
    inside = pixels[:, 0] < cut
    wanted = np.array(IDS)[inside].tolist()
    assert pd.read_csv(page.download()).id.tolist() == wanted
    page.press("Copy ids")
    assert page.frame.evaluate("navigator.clipboard.readText()").split() == wanted

    values = pd.DataFrame(model.inverse_transform(X) if table is None else Y, columns=NAMES)
    means, shown = values.groupby(~inside).mean().T, page.table("#contrast").astype(float)
    np.testing.assert_allclose(shown[[1, 2]], means.loc[shown.index], atol=0.006)
    assert shown.index[0] in ((means[False] - means[True]).abs() / values.std()).nlargest(2)
    page.press("Clear")
    expect(page["#selection"]).to_be_hidden()


def test_a_pinned_place_is_compared_in_the_datas_units(visit):
    model = fit(Y * 10.0 ** (np.arange(12) % 4))
    page = visit(explore(model))
    page.drag(page.pixels_of(model.embedding_[5]))
    first = page.point
    page.find("31")
    mean, std = model.inverse_transform(np.array([first, page.point]), return_std=True)
    assert (abs(page.table()[3].astype(float) - mean[0]) < 0.1 * std[0]).all()
    name, change = page["#differences"].text_content().split(": ")[1].split(";")[0].split()
    j = NAMES.index(name)
    assert float(change) == pytest.approx(mean[1, j] - mean[0, j], abs=0.2 * std[:, j].max())
    page.press("Unpin")
    expect(page["#differences"]).to_be_hidden()


def test_it_fits_and_each_of_many_columns_can_be_read(visit, width):
    names = [f"absorbance_of_the_sample_at_{400 + j}_nm_after_correction" for j in range(300)]
    table = pd.DataFrame(np.tile(Y, 25), columns=names)
    page = visit(explore(model := fit(table, max_iter=0), CARRIED.half, table=table))
    page.press("Pin")
    assert list(page.table().index) == names
    smallest, widest = page["body :not(script, option, optgroup, wbr)"].evaluate_all(
        """(all) => [Math.min(...all.map((e) => parseFloat(getComputedStyle(e).fontSize))),
                     Math.max(...all.map((e) => e.getBoundingClientRect().right))]"""
    )
    assert smallest >= 12
    for words in "A map of 40 rows and 300 columns", "Each mark is a row", "the model is sure":
        expect(page.frame.get_by_text(words)).to_be_visible()
    assert widest <= width
    assert min(page["#map"].bounding_box()[side] for side in ("width", "height")) > 300
    page["#filter"].fill("at_699")
    (line := page["#profile tbody tr:visible"]).scroll_into_view_if_needed()
    expect(line).to_contain_text("±")
    mean, std = model.inverse_transform(page.point[None], return_std=True)
    assert abs(float(page.table()[2].iloc[-1].split("±")[0]) - mean[0, -1]) < 0.1 * std[0, -1]


def test_users_text_stays_text(visit):
    model = fit(pd.DataFrame(Y, columns=AWKWARD + list("abcd")))
    ids = AWKWARD + IDS[8:]
    labels = pd.Series(np.repeat(AWKWARD, 5), name=AWKWARD[4])
    page = visit(explore(model, labels, ids=pd.Series(ids, name="=id"), title=AWKWARD[3]))
    for row, name in enumerate(AWKWARD):
        page.find(name)
        assert page["#nearest"].text_content() == name
        assert page["#facts dd"].text_content() == labels[row]
    assert list(page.table().index[:8]) == AWKWARD
    assert page.tab.title() == page["h1"].text_content() == AWKWARD[3]
    page.press("Select")
    page.drag(
        *(
            page.pixel(*corner)
            for corner in 0.01 + 0.98 * np.array([[0, 0], [0, 1], [1, 1], [1, 0]])
        )
    )
    assert page["img, script:not([type]), td b, dd b, button b"].count() == 0
    safe = [f"'{name}" if name[0] in "=@-" else name for name in ids]
    assert pd.read_csv(page.download()).to_dict("list") == {"'=id": safe}


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(0)
    table = np.sin(rng.uniform(-1, 1, (200_000, 2)) @ rng.normal(size=(2, 4)))
    settings = {"mapping": "linear", "init": "pca", "n_inducing": 10, "noise": "shared"}
    return BCGPLVM(max_iter=0, **settings).fit(table)


def test_every_row_is_there_or_the_page_says_what_is_not(visit, large, monkeypatch):
    labels = np.where(np.arange(200_000) % 40_000 == 7, "rare", "common")
    page = visit(explore(large, labels))
    assert page.drawn == 200_000
    rare = page.ink("#marks", page.pixels_of(large.embedding_[labels == "rare"]))
    assert (rare == [0xCC, 0x66, 0x77, 0xFF]).all()
    page.find("199999")
    np.testing.assert_allclose(page.point, large.embedding_[199_998], atol=1e-6)
    expect(page["#about"]).not_to_contain_text("left out")

    monkeypatch.setattr(rows, "MOST_ROWS", 1000)
    page = visit(explore(large, labels))
    expect(page["#about"]).to_contain_text("199,000 rows of 200,000 are left out")
    page.find("rare")
    assert page["#found .link"].all_text_contents() == [str(8 + 40_000 * k) for k in range(5)]
