"""What can be checked without a browser; tests/browser has the rest."""

import base64
import html
import json
import re
import zlib
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from bcgplvm import BCGPLVM, GPLVM
from bcgplvm._page import predictions, rows
from bcgplvm.cli import main
from bcgplvm.explorer import explore

Y = np.random.default_rng(0).normal(size=(30, 2)) @ np.random.default_rng(1).normal(size=(2, 6))
Y += np.random.default_rng(2).normal(0, 0.1, Y.shape)
FRAME = pd.DataFrame(Y, columns=list("abcdef"))
IDS = [f"S{i}" for i in range(30)]
QUICK = {"max_iter": 5, "tol": 0}


@pytest.fixture(scope="module")
def model():
    return BCGPLVM(**QUICK).fit(FRAME)


def content(markup):
    def array(found):
        if "dtype" not in found:
            return found
        return np.frombuffer(zlib.decompress(base64.b64decode(found["bytes"])), found["dtype"])

    return json.loads(re.search('json">(.*?)</script>', markup)[1], object_hook=array)


def cells(column):
    return [column["levels"][code] for code in column["codes"]]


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


def test_measured_values_go_in_only_with_the_table(model):
    assert "measured" not in content(explore(model, ids=IDS, carried=FRAME[["a"]]).html)
    measured = content(explore(model, table=FRAME).html)["measured"]
    np.testing.assert_allclose(measured["values"].reshape(6, 30).T, Y, rtol=1e-6)
    np.testing.assert_allclose(measured["p_values"], model.p_values(FRAME), rtol=1e-6)


@pytest.mark.parametrize("form", ["pandas", "polars", "anndata"])
def test_a_table_brings_its_ids_and_other_columns(model, form):
    obs = pd.DataFrame({"kind": ["x10", "x9"] * 15}, index=IDS)
    tables = {
        "pandas": obs.join(FRAME.set_axis(IDS).iloc[:, ::-1]),
        "polars": pl.DataFrame({"id": IDS, "kind": list(obs.kind)} | FRAME.to_dict("list")),
        "anndata": anndata.AnnData(sparse.csr_matrix(Y), obs, pd.DataFrame(index=list(FRAME))),
    }
    page = explore(model, "kind", table=tables[form], ids="id" if form == "polars" else None)
    found = content(page.html)
    assert cells(found["rows"]["ids"]) == IDS
    [kind] = found["rows"]["columns"]
    assert (cells(kind), kind["levels"]) == (list(obs.kind), ["x9", "x10"])
    np.testing.assert_allclose(found["measured"]["values"][:30], Y[:, 0], rtol=1e-6)


def test_a_carried_column_may_be_of_any_type(model):
    carried = pd.DataFrame(
        {
            "day": pd.date_range("2020", periods=30),
            "flag": pd.array([True, None, False] * 10),
            "serial": 10**17 + np.arange(30),
            "mixed": [1, "a", None] * 10,
            "empty": np.nan,
            "count": pd.array([None, *range(100, 129)]),
        }
    )
    *texts, empty, count = content(explore(model, carried=carried).html)["rows"]["columns"]
    assert [cells(text)[0] for text in texts] == ["2020-01-01 00:00:00", "True", str(10**17), "1"]
    assert (empty["codes"] == -1).all()
    np.testing.assert_array_equal(count["values"][:2], [np.nan, 100])


def test_past_its_limits_a_page_keeps_every_class_and_the_liveliest_columns(monkeypatch):
    monkeypatch.setattr(rows, "MOST_ROWS", 12)
    monkeypatch.setattr(rows, "MOST_CELLS", 24)
    monkeypatch.setattr(predictions, "_MOST_NUMBERS", 4)
    table = Y / Y.std(0) * [1, 9, 5, 1, 8, 6]
    model = GPLVM(standardise=False, **QUICK).fit(table)
    labels = np.minimum(np.arange(30), 5)
    found = content(explore(model, labels, ids=IDS, table=table).html)
    kept = found["rows"]["numbers"]
    assert (len(kept), set(labels[kept])) == (12, set(labels))
    assert cells(found["rows"]["ids"]) == [IDS[i] for i in kept]
    assert found["model"]["columns"]["names"] == [f"column_{j}" for j in (2, 3, 5, 6)]
    np.testing.assert_allclose(found["measured"]["values"], table[kept][:, [1, 4]].T.ravel(), 1e-6)


def test_a_large_image_is_cut_down():
    images = np.tile(Y[:10], 2000)
    model = GPLVM(max_iter=0, noise="shared").fit(images)
    assert len(explore(model, image_shape=(120, 100)).html) < 1e6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image_shape": (2, 2)}, "6 columns"),
        ({"image_shape": (-2, -3)}, "6 columns"),
        ({"bones": [(0, 2)]}, "marker 2"),
        ({"bones": [(0, 1)], "image_shape": (2, 3)}, "not both"),
        ({"labels": [1, 2]}, "label for each of the 30 rows"),
        ({"ids": [1, 2]}, "id for each of the 30 rows"),
        ({"labels": "kind"}, "no column 'kind'"),
        ({"carried": FRAME[:5]}, "carried has 5 rows"),
        ({"table": FRAME[::-1]}, "in their order"),
        ({"table": FRAME[:5]}, "the rows that were fitted"),
        ({"table": FRAME.drop(columns="c")}, "missing:\n- c"),
    ],
)
def test_bad_options_are_named(model, options, message):
    with pytest.raises(ValueError, match=message):
        explore(model, **options)


@pytest.mark.parametrize("unfitted", [GPLVM(), Y])
def test_a_fitted_model_is_needed(unfitted):
    with pytest.raises(ValueError, match="fitted model"):
        explore(unfitted)


def test_the_command_names_rows_and_colours_by_a_feature(tmp_path, monkeypatch):
    def page(options):
        assert main(f"plot map --html page.html --overwrite {options}".split()) == 0
        return content(Path("page.html").read_text(encoding="utf-8"))

    monkeypatch.chdir(tmp_path)
    table = FRAME.assign(note=IDS, sample=[f"{7 * i:03}" for i in range(30)])
    table.to_csv("rows.csv", index=False)
    table[::-1].to_csv("sorted.csv", index=False)
    assert main(["fit", "rows.csv", "-o", "map", "--id", "sample", "--max-iter", "0"]) == 0

    bare, full = page(""), page("--table sorted.csv --label B --title Samples -o map.png")
    assert cells(bare["rows"]["ids"]) == cells(full["rows"]["ids"]) == list(table["sample"])
    assert [cells(column) for column in bare["rows"]["columns"]] == [IDS]
    assert "measured" not in bare
    np.testing.assert_array_equal(full["rows"]["columns"][0]["values"], table.b)
    assert (full["title"], full["labelled"], "measured" in full) == ("Samples", True, True)
    assert cells(page("--id note")["rows"]["ids"]) == IDS
