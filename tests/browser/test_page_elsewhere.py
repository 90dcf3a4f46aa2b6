"""The page inside Jupyter, and in Firefox."""

import json
import os
import subprocess
import sys
import time
from functools import partial

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect
from selenium import webdriver
from visits import Visit, image_at, program

from bcgplvm.explorer import explore

COLOURS = [0x33, 0x22, 0x88, 0xFF], [0xCC, 0x66, 0x77, 0xFF]
CELL = """from bcgplvm import load
from bcgplvm.explorer import explore
explore(load("model.npz"), ["early"] * 20 + ["late"] * 20)"""


@pytest.fixture
def notebook(model, tmp_path):
    """The address of a notebook, on a server of this test's own that asks nothing of the web."""
    model.save(tmp_path / "model.npz")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python", "language": "python"}}
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)], metadata=kernel)
    nbformat.write(book, tmp_path / "map.ipynb")
    homes = {f"JUPYTER_{name}_DIR": str(tmp_path) for name in ("CONFIG", "DATA", "RUNTIME")}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    options += ["--LabApp.extension_manager=readonly"]
    command = [sys.executable, "-m", "notebook", *options]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | homes) as server:
        try:
            while not list(tmp_path.glob("jpserver-*.html")):
                assert server.poll() is None
                time.sleep(0.1)
            address = json.loads(next(tmp_path.glob("jpserver-*.json")).read_text())
            yield f"{address['url']}notebooks/map.ipynb?token={address['token']}"
        finally:
            server.terminate()


def test_in_a_jupyter_notebook(chromium, model, notebook):
    tab = chromium.new_page(viewport={"width": 900, "height": 1100}, permissions=["clipboard-read"])
    tab.set_default_timeout(120_000)
    tab.goto(notebook)
    tab.get_by_text("(ipykernel)").wait_for()
    tab.locator(".jp-Notebook-ExecutionIndicator[data-status=idle]").wait_for(state="attached")
    tab.locator(".jp-Toolbar [data-command='notebook:run-cell-and-select-next']").click()
    page = Visit(tab, tab.wait_for_selector("iframe[title=Explorer]").content_frame())
    page.move(page.pixels_of(model.embedding_[39]))
    assert (page["#nearest"].text_content(), page.drawn) == ("40", 40)
    page.assert_predicts(model)
    page.colour_by("column_1 (predicted)")
    page.colour_by("label")
    page.press("Pin")
    page.find("3")
    expect(page["#differences"]).to_contain_text("Most unlike the pin")
    page.press("late")
    assert page.drawn == 20
    page.press("Select those shown")
    expect(page["#contrast tbody tr"]).to_have_count(8)
    assert page.frame.evaluate("document.documentElement.scrollWidth <= innerWidth")
    first = [str(row) for row in np.arange(20) + 1]
    assert page.download().read_text("utf-8-sig").split() == ["row", *first]
    page.press("Copy ids")
    assert tab.evaluate("navigator.clipboard.readText()").split() == first


def test_in_firefox(model, tmp_path):
    # Playwright drives only its own build of Firefox.
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("--headless")
    explore(model, ["early"] * 20 + ["late"] * 20).save(path := tmp_path / "page.html")
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as firefox:
        firefox.implicitly_wait(30)
        firefox.get(path.as_uri())
        find = partial(firefox.find_element, "css selector")
        find("#shading[aria-busy=false]")
        marks = find("#marks[data-drawn='40']")
        image = image_at(firefox.execute_script("return arguments[0].toDataURL()", marks))
        assert all((image == colour).all(-1).sum() > 200 for colour in COLOURS)

        webdriver.ActionChains(firefox).click(find("#map")).perform()
        find("#profile.has-pin")
        point = np.array([find("#place").get_attribute("data-point").split(",")], float)
        mean, std = model.inverse_transform(point, return_std=True)
        assert abs(float(find("td.here").text.split("±")[0]) - mean[0, 0]) < 0.1 * std[0, 0]
