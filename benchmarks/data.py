"""The data sets that the benchmark runs on."""

import gzip
import os
from pathlib import Path

import numpy as np
from scipy.integrate import odeint
from sklearn.decomposition import PCA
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


def fashion() -> list[Array]:
    """Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017) as 50 components, in the order of `split`."""
    folder = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))

    def read(name: str, header: int) -> Array:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    parts = "train", "t10k"
    images = [read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 784) for part in parts]
    labels = [read(f"{part}-labels-idx1-ubyte.gz", 8) for part in parts]
    return [*map(PCA(50, random_state=0).fit(images[0]).transform, images), *labels]


def with_rare_groups(n_rows: int, size: int) -> tuple[Array, Array]:
    """Noisy copies of the vowels with eight tight groups of `size`, and each group's rows."""
    vowels, rng = load("vowels")[0], np.random.default_rng(0)
    spread, groups = vowels.std(0), rng.choice(n_rows, (8, size), replace=False)
    Y = rng.normal(rng.choice(vowels, n_rows), 0.3 * spread)
    Y[groups] = rng.normal(rng.normal(0, 1.5 * spread, (8, 1, 24)), 0.1 * spread, (8, size, 24))
    return Y, groups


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


def chaos(n_frames: int) -> Array:
    """Lorenz's system, seen through 24 noisy, curved sensors."""

    def slope(u: Array, t: float) -> tuple[float, ...]:
        return 10 * (u[1] - u[0]), u[0] * (28 - u[2]) - u[1], u[0] * u[1] - 8 / 3 * u[2]

    rng, states = np.random.default_rng(0), odeint(slope, [-5, -7, 20], 0.03 * np.arange(n_frames))
    clean = np.tanh((states - states.mean(0)) / states.std(0) @ rng.normal(0, 0.7, (3, 24)))
    return clean + 0.05 * rng.normal(size=clean.shape)
