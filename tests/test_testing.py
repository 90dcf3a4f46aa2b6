"""Every built-in part passes its check, and each kind of broken part is caught and explained."""

import subprocess
import sys
from contextlib import suppress
from itertools import count
from threading import Lock

import numpy as np
import pytest
from entrypoints import get_group_all

from bcgplvm import Mapping, Optimiser
from bcgplvm.kernels import RBF, Bias, Linear, Matern52, Stationary
from bcgplvm.mappings import KernelMapping, LinearMapping, MLPMapping
from bcgplvm.optimisers import Result
from bcgplvm.testing import check_kernel, check_mapping, check_optimiser

CHECKS = {"kernels": check_kernel, "mappings": check_mapping, "optimisers": check_optimiser}
BUILT_IN = {
    (group, entry.name)
    for group in CHECKS
    for entry in get_group_all(f"bcgplvm.{group}")
    if entry.distro.name == "bcgplvm"
}
BROKEN = []
ticks = count()


def broken(message):
    """Marks a class as one whose check must fail with `message`."""

    def record(cls):
        BROKEN.append(pytest.param(cls, message, id=cls.__name__))
        return cls

    return record


class Saturate(Mapping):
    def init(self, Y, X0, rng):
        return {"W": rng.normal(size=(Y.shape[1], X0.shape[1]))}, {"scale": Y.std()}

    def prepare(self, fixed, Y):
        return Y / fixed["scale"] / 4

    def forward(self, weights, H):
        X = np.tanh(H @ weights["W"])
        return X, lambda dX: self.gradients(H, dX, 1 - X**2)

    def gradients(self, H, dX, slope):
        return {"W": H.T @ (dX * slope)}


@broken("gradient for 'W' from back is wrong")
class SlightlyOff(Saturate):
    def gradients(self, H, dX, slope):
        return {"W": 1.001 * H.T @ (dX * slope)}


@broken("gradient for 'U' from back is wrong")
class HiddenByZeros(MLPMapping):
    def init(self, Y, X0, rng):
        weights, fixed = super().init(Y, X0, rng)
        return weights | {"W": 0 * weights["W"]}, fixed

    def forward(self, weights, H):
        X, back = super().forward(weights, H)
        return X, lambda dX: back(dX) | {"U": H.T @ dX @ weights["W"].T}


@broken(r"gradient for 'W' from back must have shape \(6, 2\), not \(2, 6\)")
class Transposed(Saturate):
    def gradients(self, H, dX, slope):
        return {"W": (dX * slope).T @ H}


@broken(r"must give gradients for \['W'\], but gives them for \['w'\]")
class Misnamed(Saturate):
    def gradients(self, H, dX, slope):
        return {"w": H.T @ (dX * slope)}


@broken("back alters its argument dX")
class OverwritesGradient(Saturate):
    def gradients(self, H, dX, slope):
        return {"W": H.T @ np.multiply(dX, slope, out=dX)}


@broken("prepare alters its argument Y")
class OverwritesRows(Saturate):
    def prepare(self, fixed, Y):
        Y /= fixed["scale"]
        return Y


@broken("depends on the other rows")
class ScalesEachChunk(Saturate):
    def prepare(self, fixed, Y):
        return Y / Y.std()


@broken(r"must have shape \(1, 2\), not \(2,\)")
class Squeezes(Saturate):
    def forward(self, weights, H):
        X, back = super().forward(weights, H)
        return X.squeeze(), back


@broken(r"forward must return \(X, back\), but returns one ndarray")
class ForgetsBack(Saturate):
    def forward(self, weights, H):
        return H @ weights["W"]


@broken(r"init must return \(weights, fixed\), but returns one dict")
class ForgetsFixed(Saturate):
    def init(self, Y, X0, rng):
        return super().init(Y, X0, rng)[0]


@broken(r"weights\['W'\] must be a NumPy array of float64, not float32")
class SinglePrecision(Saturate):
    def init(self, Y, X0, rng):
        return {"W": np.ones((Y.shape[1], 2), np.float32)}, {"scale": Y.std()}


@broken(r"fixed\['link'\] must be an array or a number to be saved")
class KeepsCode(Saturate):
    def init(self, Y, X0, rng):
        weights, fixed = super().init(Y, X0, rng)
        return weights, fixed | {"link": np.tanh}


@broken("init sets self.mean")
class LearnsOnSelf(Saturate):
    def init(self, Y, X0, rng):
        self.mean = Y.mean(0)
        return super().init(Y, X0, rng)


@broken("Each back must use only what its own call of forward computed")
class SharesAWorkspace(Saturate):
    def forward(self, weights, H, workspace={}):  # noqa: B006
        workspace["X"] = X = np.tanh(H @ weights["W"])
        return X, lambda dX: self.gradients(H, dX, 1 - workspace["X"] ** 2)


@broken("different results for the same seed")
class OwnGenerator(Saturate):
    def init(self, Y, X0, rng):
        return super().init(Y, X0, np.random.default_rng(next(ticks)))


@broken("init uses NumPy's global generator")
class GlobalGenerator(Saturate):
    def init(self, Y, X0, rng):
        return super().init(Y, X0, np.random)


@broken("different places on a second call")
class Noisy(Saturate):
    def prepare(self, fixed, Y):
        return np.random.default_rng(next(ticks)).normal(Y, 0.01)


@broken("units make it 10000 times as large: X from forward holds NaN")
class AssumesUnits(LinearMapping):
    def init(self, Y, X0, rng):
        return {"W": np.ones((Y.shape[1], 2)), "bias": np.zeros(2)}, {}

    def prepare(self, fixed, Y):
        with np.errstate(all="ignore"):
            return np.exp(Y) / (1 + np.exp(Y))


@broken("A clone loses self.gain")
class HiddenSetting(Saturate):
    def __new__(cls):
        mapping = super().__new__(cls)
        mapping.gain = next(ticks)
        return mapping


@broken("cannot be cloned")
class ConvertsASetting(Saturate):
    sizes: tuple = (3, 4)

    def __post_init__(self):
        self.sizes = list(self.sizes)


@broken("saved model gives other outputs once loaded")
class RemembersByIdentity(Saturate):
    def init(self, Y, X0, rng):
        weights, fixed = super().init(Y, X0, rng)
        self.gains[id(self)] = 2
        return weights, fixed

    def prepare(self, fixed, Y):
        return super().prepare(fixed, Y) * self.gains.get(id(self), 1)


RemembersByIdentity.gains = {}


@broken("gradient for 'lengthscale' from the back of cross is wrong")
class WrongProfileSlope(Stationary):
    def profile(self, r2):
        return np.exp(-r2), np.exp(-r2)


@broken("gradient for 'B' from the back of cross is wrong")
class ForgetsB(RBF):
    def cross(self, params, A, B):
        K, back = super().cross(params, A, B)
        return K, lambda dK: (*back(dK)[:2], 0 * B)


@broken("gradient for 'A' from the back of diag is wrong")
class FlatDiagonal(Linear):
    def diag(self, params, A):
        k, back = super().diag(params, A)
        return k, lambda dk: (back(dk)[0], 0 * A)


@broken("When two points coincide: The gradient .* holds NaN")
class DividesByDistance(Bias):
    def cross(self, params, A, B):
        offsets = A[:, None] - B
        r = np.linalg.norm(offsets, axis=2)
        K = params["variance"] * np.exp(-r)

        @np.errstate(all="ignore")
        def back(dK):
            pulls = (dK * K / r)[..., None] * offsets
            return {"variance": (dK * np.exp(-r)).sum()}, -pulls.sum(1), pulls.sum(0)

        return K, back


@broken("the back of cross alters its argument dK")
class OverwritesDK(Bias):
    def cross(self, params, A, B):
        K, back = super().cross(params, A, B)
        return K, lambda dK: back(np.negative(dK, out=dK) * -1)


@broken("gradient for 'variance' from the back of cross is wrong")
class AssumesContiguous(Bias):
    def cross(self, params, A, B):
        K, back = super().cross(params, A, B)
        return K, lambda dK: back(np.lib.stride_tricks.as_strided(dK, strides=K.strides))


@broken("cross alters its argument A")
class ScalesInPlace(RBF):
    def cross(self, params, A, B):
        A /= params["lengthscale"]
        return super().cross(params, A, B)


@broken("not positive definite")
class Parabola(Stationary):
    def profile(self, r2):
        return 1 - r2, -np.ones_like(r2)


@broken("not symmetric")
class Lopsided(RBF):
    def cross(self, params, A, B):
        return super().cross(params, A + 0.1, B)


@broken("Add no noise or jitter")
class White(RBF):
    def cross(self, params, A, B):
        K, back = super().cross(params, A, B)
        return K + 1e-4 * np.eye(*K.shape) * (A is B), back


@broken("diag differs from the diagonal of cross")
class OtherDiagonal(Bias):
    def diag(self, params, A):
        k, back = super().diag(params, A)
        return k + 1, back


@broken(r"params\['variance'\] must be positive")
class LogParameter(Bias):
    def init(self, n_components):
        return {"variance": np.array(0.0)}


@broken(r"result of cross must have shape \(7, 5\), not \(5, 7\)")
class Swapped(RBF):
    def cross(self, params, A, B):
        return super().cross(params, B, A)


class Descent(Optimiser):
    def minimise(self, fun, x0, max_iter, callback=None):
        x, (value, gradient), rate = x0, fun(x0), 0.1
        for _ in range(max_iter):
            trial = x - rate * gradient
            if (found := fun(trial))[0] < value:
                x, (value, gradient) = trial, found
            else:
                rate /= 2
            if callback:
                callback(x, value)
        return Result(x, value)


def variant(name, message, minimise):
    """A broken optimiser, written as `minimise(correct, fun, x0, max_iter, callback)`."""
    method = {"minimise": lambda self, *arguments: minimise(Descent().minimise, *arguments)}
    broken(message)(type(name, (Optimiser,), method))


def fixed_steps(correct, fun, x, max_iter, callback):
    for _ in range(max_iter):
        x = x - 0.1 * fun(x)[1]
        if callback:
            callback(x, fun(x)[0])
    return Result(x, fun(x)[0])


def gives_up(correct, fun, x0, max_iter, callback):
    if np.isinf(fun(x0 + 1)[0]):
        return Result(x0, fun(x0)[0])
    return correct(fun, x0, max_iter, callback)


def swallowing(kind):
    def minimise(correct, fun, x0, max_iter, callback):
        with suppress(kind):
            return correct(fun, x0, max_iter, callback)
        return Result(x0, fun(x0)[0])

    return minimise


def in_place(correct, fun, x0, max_iter, callback):
    x0[:], value = correct(fun, x0.copy(), max_iter, callback)
    return Result(x0, value)


@np.errstate(all="ignore")
def normalising(correct, fun, x0, max_iter, callback):
    length = np.linalg.norm(fun(x0)[1])
    return correct(fun, x0 * (length / length), max_iter, callback)


variant("Idle", "only to 7.5", lambda run, f, x, n, c: run(f, x, 0, c))
variant("Silent", "callback is called 0 times", lambda run, f, x, n, c: run(f, x, n))
variant("OneMore", "callback is called 1 times", lambda run, f, x, n, c: run(f, x, n + 1, c))
variant("Endless", "far past max_iter", lambda run, f, x, n, c: run(f, x, 10**9, c))
variant("BareX", r"must return \(x, value\)", lambda run, f, x, n, c: run(f, x, n, c).x)
variant("Stale", "not that of fun", lambda run, f, x, n, c: Result(x, run(f, x, n, c).value))
variant("Unseeded", "second run", lambda run, f, x, n, c: run(f, x + next(ticks) % 2, n // 9, c))
variant("FixedSteps", "infinite value: minimise returns a value that is not finite", fixed_steps)
variant("GivesUp", "infinite value: minimise gives up", gives_up)
variant("Swallows", "swallows an exception", swallowing(Exception))
variant("SwallowsCtrlC", "swallows an exception", swallowing(KeyboardInterrupt))
variant("InPlace", "alters its argument x0", in_place)
variant("Normalising", "already the minimum: x from minimise holds NaN", normalising)


@pytest.mark.parametrize(("cls", "message"), BROKEN)
def test_a_broken_part_is_caught(cls, message):
    with pytest.raises(AssertionError, match=message):
        CHECKS[cls.group](cls())


@pytest.mark.parametrize(("group", "name"), sorted(BUILT_IN))
def test_every_built_in_passes(group, name):
    assert CHECKS[group](name) is None


class Rectifier(Saturate):
    def forward(self, weights, H):
        X = np.maximum(H @ weights["W"], 0)
        return X, lambda dX: self.gradients(H, dX, X > 0)


class PreparesAnything(Saturate):
    link: object = None

    def prepare(self, fixed, Y):
        return {"rows": super().prepare(fixed, Y), "cannot be copied": Lock()}

    def forward(self, weights, H):
        return super().forward(weights, H["rows"])


@pytest.mark.parametrize(
    "part",
    [
        *(Saturate(), Rectifier(), PreparesAnything(link=np.tanh), KernelMapping(gamma=1e-3)),
        *(Matern52(ard=True, variance=1e4) * Linear(ard=True) + Bias(), RBF(lengthscale=0.05)),
        Descent(),
    ],
    ids=lambda part: type(part).__name__,
)
def test_an_unusual_but_correct_part_passes(part):
    assert CHECKS[part.group](part) is None


@pytest.mark.parametrize("n_components", [1, 7])
def test_other_latent_dimensions(n_components):
    assert check_kernel(RBF(ard=True), n_components) is None
    assert check_mapping("landmark", n_components=n_components) is None


def test_an_authors_own_error_comes_through_with_its_context():
    class Images(Saturate):
        def prepare(self, fixed, Y):
            return super().prepare(fixed, Y.reshape(len(Y), 2, 2).reshape(Y.shape))

    with pytest.raises(ValueError, match=r"(?s)reshape.*Raised by prepare, given Y of shape"):
        check_mapping(Images())
    assert check_mapping(Images(), np.random.default_rng(0).normal(size=(20, 4))) is None


def test_the_checks_need_neither_pytest_nor_assert_statements():
    program = """
import sys
sys.modules["pytest"] = None
from bcgplvm.kernels import Stationary
from bcgplvm.testing import check_kernel

class Wrong(Stationary):
    def profile(self, r2):
        return 1 / (1 + r2), 0 * r2

check_kernel(Wrong())
"""
    result = subprocess.run([sys.executable, "-O", "-c", program], capture_output=True, text=True)
    assert "AssertionError: The gradient for 'lengthscale'" in result.stderr
