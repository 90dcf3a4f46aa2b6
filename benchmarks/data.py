"""The data sets that the benchmark runs on."""

import numpy as np
from sklearn.model_selection import train_test_split

from bcgplvm.datasets import load_oil, load_stick, load_vowels
from bcgplvm.linalg import Array


def patches(n_rows: int, n_columns: int) -> tuple[Array, Array]:
    """Noisy rows from twenty curved three-dimensional patches, with each row's patch."""
    shapes, rng = np.random.default_rng(0), np.random.default_rng(1)
    slopes = shapes.normal(size=(20, 3, n_columns))
    phases = shapes.normal(size=(20, n_columns))
    patch = rng.integers(20, size=n_rows)
    Y = rng.normal(scale=0.2, size=(n_rows, n_columns))
    for k in range(20):
        rows = patch == k
        Y[rows] += np.sin(rng.uniform(-1, 1, (rows.sum(), 3)) @ slopes[k] + phases[k])
    return Y, patch


def load(name: str) -> tuple[Array, Array]:
    """Rows at unit scale and their labels, for a data set's name or a shape such as `100x24`."""
    if "x" in name:
        Y, labels = patches(*map(int, name.split("x")))
    else:
        data = {"stick": load_stick, "oil": load_oil, "vowels": load_vowels}[name]()
        Y, labels = data.data.copy(), data.get("target", np.zeros(len(data.data)))
    Y -= Y.mean(0)
    Y /= np.sqrt(np.vdot(Y, Y) / Y.size)
    return Y, labels


def split(name: str) -> list[Array]:
    """Training rows, held-out rows, and the labels of each."""
    if "x" not in name:
        return train_test_split(*load(name), test_size=0.2, random_state=0)
    n_rows, n_columns = map(int, name.split("x"))
    Y, labels = load(f"{n_rows + min(n_rows // 4, 2000)}x{n_columns}")
    return [Y[:n_rows], Y[n_rows:], labels[:n_rows], labels[n_rows:]]
