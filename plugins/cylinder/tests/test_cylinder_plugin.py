import numpy as np
import pytest
from bcgplvm_cylinder import CylinderKernel, CylinderMapping
from sklearn.gaussian_process.kernels import RBF, ExpSineSquared

from bcgplvm import BCGPLVM
from bcgplvm.testing import check_kernel, check_mapping

rng = np.random.default_rng(0)
ANGLE, HEIGHT = rng.uniform(-np.pi, np.pi, 120), rng.uniform(-1, 1, 120)
TUBE = rng.normal(np.c_[np.cos(ANGLE), np.sin(ANGLE), HEIGHT / 2, np.cos(2 * ANGLE) / 4], 0.02)


def agreement(angle):
    """1 if `angle` is the true one up to a turn and a reflection."""
    return max(abs(np.exp(1j * (angle + sign * ANGLE)).mean()) for sign in (1, -1))


@pytest.mark.parametrize("n_components", [1, 2, 3])
def test_both_parts_keep_their_contracts(n_components):
    assert check_kernel("cylinder", n_components) is None
    assert check_mapping("cylinder", n_components=n_components) is None


def test_the_inner_mapping_may_be_any_other():
    assert check_mapping(CylinderMapping("mlp", from_above=True)) is None


def test_the_kernel_is_a_periodic_one_times_an_rbf():
    X = 5 * rng.normal(size=(20, 3))
    params = {"lengthscale": np.array([0.7, 4, 6]), "variance": np.array(2.0)}
    expected = 2 * ExpSineSquared(0.7, 2 * np.pi)(X[:, :1]) * RBF([4, 6])(X[:, 1:])
    np.testing.assert_allclose(CylinderKernel().cross(params, X, X)[0], expected, atol=1e-12)


@pytest.mark.parametrize("approximation", ["exact", "fitc", "vfe"])
def test_a_tube_is_unrolled_without_a_seam(approximation):
    model = BCGPLVM(kernel="cylinder", mapping="cylinder", approximation=approximation, tol=0)
    model.set_params(mapping__from_above=True, init="pca", n_inducing=30, max_iter=50).fit(TUBE)
    assert agreement(model.embedding_[:, 0]) > 0.95
    turned = model.embedding_ + np.array([2 * np.pi, 0])
    np.testing.assert_allclose(model.inverse_transform(turned), TUBE, atol=0.5)


def test_rows_begin_at_the_given_start():
    start = np.c_[ANGLE, HEIGHT]
    model = BCGPLVM(kernel="cylinder", mapping=CylinderMapping("linear"), init=start, max_iter=0)
    np.testing.assert_allclose(np.cos(model.fit_transform(TUBE) - start), 1, atol=0.02)


def test_a_row_crosses_the_seam_without_a_leap():
    mapping = CylinderMapping("linear")
    weights, fixed = mapping.init(TUBE, np.c_[ANGLE, HEIGHT], rng)
    H = mapping.prepare(fixed, TUBE)
    turn = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    turned, _ = mapping.forward({name: w @ turn for name, w in weights.items()}, H)
    np.testing.assert_allclose(turned[:, 0] - mapping.forward(weights, H)[0][:, 0], np.pi / 2)


def test_intervals_allow_for_an_inner_mapping_that_remembers_its_rows():
    class Forgetful(CylinderMapping):
        def prepare_unseen(self, fixed, Y):
            return None

    def deviations(mapping):
        model = BCGPLVM(kernel="cylinder", mapping=mapping, init=np.c_[ANGLE, HEIGHT]).fit(TUBE)
        return model.inverse_transform(model.embedding_, return_std=True)[1]

    assert (deviations(CylinderMapping()) > deviations(Forgetful())).all()


def test_a_view_from_above_needs_a_plane():
    with pytest.raises(ValueError, match="n_components of at least 2"):
        BCGPLVM(1, mapping=CylinderMapping(from_above=True)).fit(TUBE)
