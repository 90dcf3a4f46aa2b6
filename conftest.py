"""What the tests and the notebooks share: when to skip, and when a skip is a failure."""

import os
import re
from collections.abc import Generator

import pytest

# Each core has a worker of its own, whose threads would only fight with the others'.
os.environ.setdefault("OMP_NUM_THREADS", "1")

from bcgplvm.datasets import DataUnavailableError

# These need a browser, a cluster, a peer or several minutes, so they run only when named.
collect_ignore = ["tests/browser", "tests/cluster", "tests/peers"]
collect_ignore_glob = ["nbs/experiments/0[2358]_*.ipynb", "nbs/tutorials/13_*.ipynb"]

# A progress bar would count as a notebook's output.
os.environ["TQDM_DISABLE"] = "1"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as failed")


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if cell := getattr(item, "cell", None):
            # nbdev-clean drops execution counts, and nbval fails an unrun cell that has output.
            cell.execution_count = 1


# Why each notebook that lacks its data files is being skipped.
_lacking: dict[object, str] = {}


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.path in _lacking:
        pytest.skip(_lacking[item.path])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and call.excinfo and (reason := _missing_data(call.excinfo.value)):
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, reason)
        if item.path.suffix == ".ipynb":
            _lacking[item.path] = reason
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Skipped: {report.longrepr}"
    return report


def _missing_data(error: BaseException) -> str | None:
    if isinstance(error, DataUnavailableError):
        return str(error)
    # A notebook's error comes from another process, as text.
    text = getattr(error, "inner_traceback", None) or ""
    _, found, message = re.sub(r"\x1b\[[0-9;]*m", "", text).rpartition("DataUnavailableError: ")
    return message if found else None
