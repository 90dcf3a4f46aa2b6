"""Random Fourier features as a back constraint for bcgplvm."""

import numpy as np

from bcgplvm import Mapping
from bcgplvm.linalg import Array, Arrays
from bcgplvm.mappings import MappingBack
from bcgplvm.parts import require_count, require_positive


class FourierMapping(Mapping):
    """A weighted sum of random cosine waves."""

    n_waves: int = 200
    width: float = 1.0  # of the RBF kernel that the waves imitate, relative to the data's spread

    def init(self, Y: Array, X0: Array, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        require_count("n_waves", self.n_waves)
        require_positive("width", self.width)
        lengthscale = self.width * np.sqrt(Y.var(0).sum())
        fixed = {
            "frequencies": rng.normal(size=(Y.shape[1], self.n_waves)) / lengthscale,
            "phases": rng.uniform(0, 2 * np.pi, self.n_waves),
        }
        return {"W": rng.normal(size=(self.n_waves, X0.shape[1]))}, fixed

    def prepare(self, fixed: Arrays, Y: Array) -> Array:
        return np.sqrt(2 / self.n_waves) * np.cos(Y @ fixed["frequencies"] + fixed["phases"])

    def forward(self, weights: Arrays, H: Array) -> tuple[Array, MappingBack]:
        return H @ weights["W"], lambda dX: {"W": H.T @ dX}
