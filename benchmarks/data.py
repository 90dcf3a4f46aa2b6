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


def fashion(components: bool = False) -> list[Array]:
    """Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017), in the order of `split`."""
    folder = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))

    def read(name: str, header: int) -> Array:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    parts = "train", "t10k"
    images = [read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 784) for part in parts]
    labels = [read(f"{part}-labels-idx1-ubyte.gz", 8) for part in parts]
    if components:
        images = [*map(PCA(50, random_state=0).fit(images[0]).transform, images)]
    return images + labels


# Tables of several shapes that are cut from those images. In the last, a row is a pixel.
_CUTS = {
    "10,000 × 50": lambda: fashion(components=True)[1],
    "60,000 × 50": lambda: fashion(components=True)[0],
    "60,000 × 784": lambda: fashion()[0].astype(np.float32),
    "2,000 × 500": lambda: fashion()[1][:2000, 142:642].astype(float),
    "2,000 × 2,000": lambda: fashion()[1][:8000, 142:642].reshape(2000, -1).astype(float),
    "200 × 20,000": lambda: fashion()[0][:20_000, 292:492].T.astype(float, order="C"),
}


def with_rare_groups(n_rows: int, size: int) -> tuple[Array, Array]:
    """Noisy copies of the vowels with eight tight groups of `size`, and each group's rows."""
    vowels, rng = load("vowels")[0], np.random.default_rng(0)
    spread, groups = vowels.std(0), rng.choice(n_rows, (8, size), replace=False)
    Y = rng.normal(rng.choice(vowels, n_rows), 0.3 * spread)
    Y[groups] = rng.normal(rng.normal(0, 1.5 * spread, (8, 1, 24)), 0.1 * spread, (8, size, 24))
    return Y, groups


def with_gaps(Y: Array, share: float) -> Array:
    return np.where(np.random.default_rng(0).random(Y.shape) < share, np.nan, Y) if share else Y


def load(name: str, gaps: float = 0) -> tuple[Array, Array]:
    """Rows at unit scale, with a share of `gaps`, and their labels."""
    papers = {"stick man": load_stick, "oil flow": load_oil, "vowels": load_vowels}
    data = papers[name]() if name in papers else {"data": _CUTS[name]()}
    Y = data["data"] - data["data"].mean(0)
    Y /= Y.std()
    return with_gaps(Y, gaps), data.get("target", np.zeros(len(Y)))


def split(name: str) -> list[Array]:
    """Training rows, held-out rows, and the labels of each."""
    return train_test_split(*load(name), test_size=0.2, random_state=0)


def chaos(n_frames: int) -> Array:
    """Lorenz's system, seen through 24 noisy, curved sensors."""

    def slope(u: Array, t: float) -> tuple[float, ...]:
        return 10 * (u[1] - u[0]), u[0] * (28 - u[2]) - u[1], u[0] * u[1] - 8 / 3 * u[2]

    rng, states = np.random.default_rng(0), odeint(slope, [-5, -7, 20], 0.03 * np.arange(n_frames))
    clean = np.tanh((states - states.mean(0)) / states.std(0) @ rng.normal(0, 0.7, (3, 24)))
    return clean + 0.05 * rng.normal(size=clean.shape)
