"""Headless Chromium, which Playwright drives."""

import pytest
from playwright.sync_api import sync_playwright
from visits import Visit, fit, program

OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=OFFLINE_FLAGS)


@pytest.fixture(scope="module")
def model():
    return fit()


@pytest.fixture
def width():
    return 1280


@pytest.fixture
def visit(chromium, tmp_path, width):
    """Open a page from a file, and fail if it raises an error or asks for anything else."""
    path, problems = tmp_path / "page.html", []
    size = {"width": width, "height": 800}
    tab = chromium.new_page(offline=True, viewport=size, permissions=["clipboard-read"])
    tab.on("pageerror", lambda error: problems.append(error))
    tab.on("console", lambda line: line.type == "error" and problems.append(line.text))
    tab.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))

    def open_page(explorer):
        explorer.save(path)
        tab.goto(path.as_uri())
        return Visit(tab)

    yield open_page
    tab.close()
    assert not problems
