import numpy as np
import pytest


@pytest.fixture
def curve():
    """A noisy closed curve, 60 × 5, in order."""
    t = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    clean = np.column_stack([np.cos(t), np.sin(t), np.cos(2 * t), np.sin(2 * t), np.cos(3 * t)])
    return clean + 0.03 * np.random.default_rng(0).normal(size=clean.shape)
