import numpy as np
import pytest

from bcgplvm._data.columns import as_rows
from bcgplvm._fit.fitting import Fitter
from bcgplvm._fit.sequences import SequenceFitter


@pytest.fixture
def curve():
    """A noisy closed curve, 60 × 5, in order."""
    t = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    clean = np.column_stack([np.cos(t), np.sin(t), np.cos(2 * t), np.sin(2 * t), np.cos(3 * t)])
    return clean + 0.03 * np.random.default_rng(0).normal(size=clean.shape)


@pytest.fixture(scope="session")
def begin():
    """Gives the objective and the first parameters with which an estimator would fit some rows."""

    def begin(model, Y, lengths=None):
        model._validate(Y, reset=True)
        previous = getattr(model, "model_", None)
        plan = model._plan(Y.shape, lengths, previous and previous.choices)
        fitter = Fitter if plan.lengths is None else SequenceFitter
        return next(fitter(plan, as_rows(Y), previous).beginnings())

    return begin
