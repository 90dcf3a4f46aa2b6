import numpy as np
import pytest
from bcgplvm_fourier import FourierMapping
from sklearn.metrics.pairwise import rbf_kernel

from bcgplvm import BCGPLVM
from bcgplvm.testing import check_mapping

Y = np.random.default_rng(0).normal(size=(30, 4))


def test_it_keeps_the_contract():
    assert check_mapping("fourier") is None


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_many_waves_imitate_the_rbf_kernel_in_any_units(unit):
    mapping = FourierMapping(n_waves=20_000, width=0.5)
    _, fixed = mapping.init(unit * Y, Y[:, :2], np.random.default_rng(0))
    H = mapping.prepare(fixed, unit * Y)
    np.testing.assert_allclose(H @ H.T, rbf_kernel(Y, gamma=2 / Y.var(0).sum()), atol=0.04)


@pytest.mark.parametrize("setting", ["n_waves", "width"])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=setting):
        BCGPLVM(mapping=FourierMapping(**{setting: 0})).fit(Y)
