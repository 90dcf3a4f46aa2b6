"""A latent space for bcgplvm whose first dimension is an angle."""

from collections.abc import Callable
from dataclasses import field
from typing import Any

import numpy as np

from bcgplvm import Kernel, Mapping
from bcgplvm.kernels import RBF, CrossBack, DiagBack
from bcgplvm.landmarks import LandmarkMapping
from bcgplvm.linalg import Array, Arrays
from bcgplvm.mappings import MappingBack
from bcgplvm.parameters import prefixed, under
from bcgplvm.registry import resolve
from bcgplvm.starts import fit_to_start


class CylinderKernel(Kernel):
    """An RBF kernel on a cylinder: the first latent dimension has period 2π."""

    lengthscale: float = 1.0
    variance: float = 1.0

    def init(self, n_components: int) -> Arrays:
        return RBF(self.lengthscale, self.variance, ard=True).init(n_components)

    def cross(self, params: Arrays, A: Array, B: Array) -> tuple[Array, CrossBack]:
        # The angle's cosine and sine share its lengthscale.
        source = np.r_[0, : A.shape[1]]
        rolled = params | {"lengthscale": params["lengthscale"][source]}
        (A, A_back), (B, B_back) = _roll_up(A), _roll_up(B)
        K, rbf_back = RBF(ard=True).cross(rolled, A, B)

        def back(dK: Array) -> tuple[Arrays, Array, Array]:
            dparams, dA, dB = rbf_back(dK)
            dparams["lengthscale"] = np.bincount(source, dparams["lengthscale"])
            return dparams, A_back(dA), B_back(dB)

        return K, back

    def diag(self, params: Arrays, A: Array) -> tuple[Array, DiagBack]:
        return RBF(ard=True).diag(params, A)


def _roll_up(X: Array) -> tuple[Array, Callable[[Array], Array]]:
    """`(angle, heights)` as `(cosine, sine, heights)`, and the pullback of that."""
    cos, sin = np.cos(X[:, :1]), np.sin(X[:, :1])

    def back(d: Array) -> Array:
        return np.hstack([cos * d[:, 1:2] - sin * d[:, :1], d[:, 2:]])

    return np.hstack([cos, sin, X[:, 1:]]), back


class CylinderMapping(Mapping):
    """A back constraint that can wind round a cylinder.

    `inner` has one output more than the latent space, and the direction of its first two is the
    angle. With `from_above`, the start is read as a view down the cylinder's axis.
    """

    inner: str | Mapping = field(default_factory=LandmarkMapping)
    from_above: bool = False
    fits_start = True

    def init(self, Y: Array, X0: Array, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        inner = resolve(Mapping, self.inner)
        target, _ = _roll_up(_polar(X0) if self.from_above else X0)
        weights, fixed = inner.init(Y, target, rng)
        if not inner.fits_start:
            weights = fit_to_start(inner, weights, inner.prepare(fixed, Y), target)
        return weights, prefixed("inner", fixed) | prefixed("start", weights)

    def prepare(self, fixed: Arrays, Y: Array) -> tuple[Any, Array]:
        return self._with_angle(
            fixed, resolve(Mapping, self.inner).prepare(under("inner", fixed), Y)
        )

    def prepare_unseen(self, fixed: Arrays, Y: Array) -> tuple[Array, Any] | None:
        found = resolve(Mapping, self.inner).prepare_unseen(under("inner", fixed), Y)
        return None if found is None else (found[0], self._with_angle(fixed, found[1]))

    def _with_angle(self, fixed: Arrays, H: Any) -> tuple[Any, Array]:
        start, _ = resolve(Mapping, self.inner).forward(under("start", fixed), H)
        return H, np.arctan2(start[:, 1], start[:, 0])

    def forward(self, weights: Arrays, H: Any) -> tuple[Array, MappingBack]:
        H, first_angle = H
        P, inner_back = resolve(Mapping, self.inner).forward(weights, H)
        u, v = P[:, 0], P[:, 1]
        # A prior would feel a leap of 2π, so each row has its leap opposite to where it began.
        angle = first_angle + (np.arctan2(v, u) - first_angle + np.pi) % (2 * np.pi) - np.pi

        def back(dX: Array) -> Arrays:
            turn = dX[:, 0] / np.maximum(u**2 + v**2, 1e-24)
            return inner_back(np.column_stack([-v * turn, u * turn, dX[:, 1:]]))

        return np.column_stack([angle, P[:, 2:]]), back


def _polar(X: Array) -> Array:
    if X.shape[1] < 2:
        raise ValueError("from_above needs n_components of at least 2.")
    u, v = (X[:, :2] - X[:, :2].mean(0)).T
    radius = np.hypot(u, v)
    return np.column_stack([np.arctan2(v, u), radius - radius.mean(), X[:, 2:]])
