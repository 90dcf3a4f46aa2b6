"""Lets nbval check notebooks that nbdev has cleaned."""

import pytest


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if cell := getattr(item, "cell", None):
            # nbdev-clean drops execution counts, and nbval fails an unrun cell that has output.
            cell.execution_count = 1
