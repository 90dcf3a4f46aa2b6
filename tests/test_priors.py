"""Priors and starts, built in and written by users."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal, norm
from sklearn.decomposition import PCA

from bcgplvm import BCGPLVM, GPLVM, Prior, Start, load
from bcgplvm.priors import Dynamics, Flat, Gaussian, Neighbours
from bcgplvm.starts import PCAStart
from bcgplvm.testing import check_prior, check_start

both = pytest.mark.parametrize("Estimator", [GPLVM, BCGPLVM])
QUICK = {"max_iter": 10, "tol": 0}


class Column(Prior):
    """The first latent dimension is a noisy multiple of one column, jittered at random."""

    column: int = 0
    positive_params = ("noise",)

    def init(self, Y, X0, rng):
        return {"noise": np.array(1.0), "slope": np.array(0.0)}, {"y": self.target(Y, rng)}

    def target(self, Y, rng):
        return rng.normal(Y[:, self.column], 0.01)

    def log_density(self, params, fixed, X):
        noise, miss = params["noise"] + 0.01, X[:, 0] - params["slope"] * fixed["y"]
        dX = np.zeros_like(X)
        dX[:, 0] = -miss / noise
        dnoise = (miss @ miss / noise - len(X)) / noise / 2
        value = -(miss @ miss / noise + len(X) * np.log(noise)) / 2
        return value, {"noise": dnoise, "slope": miss @ fixed["y"] / noise}, dX


class Exactly(Column):
    def target(self, Y, rng):
        return Y[:, self.column]


class InChunks(Exactly):
    by_rows = True

    def prepare(self, fixed, Y, X0):
        return {"y": Y[:, self.column]}


class LastColumns(Start):
    def __call__(self, Y, n_components, rng):
        return Y[:, -n_components:] / Y[:, -n_components:].std(0)


@pytest.mark.parametrize(
    "prior",
    ["none", "gaussian", "neighbours", "dynamics", "gaussian+neighbours", Column(), InChunks()],
    ids=repr,
)
def test_sound_priors_pass_alone_and_in_a_sum(prior):
    assert check_prior(prior) is None
    assert (
        check_prior(f"{prior}+dynamics" if isinstance(prior, str) else Dynamics() + prior) is None
    )


@pytest.mark.parametrize("start", ["pca", "random", "neighbours", LastColumns()], ids=repr)
@pytest.mark.parametrize("n_components", [1, 3])
def test_sound_starts_pass(start, n_components):
    assert check_start(start, n_components=n_components) is None


def spoilt(spoil, **attributes):
    def log_density(self, params, fixed, X):
        return spoil(*Column.log_density(self, params, fixed, X))

    return type("Spoilt", (Column,), {"log_density": log_density, **attributes})()


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (spoilt(lambda v, dp, dX: (v, dp, -dX)), "gradient for 'X'.*wrong"),
        (spoilt(lambda v, dp, dX: (v, dp | {"slope": 2 * dp["slope"]}, dX)), "'slope'.*wrong"),
        (spoilt(lambda v, dp, dX: (v, {}, dX)), "must give gradients for"),
        (spoilt(lambda v, dp, dX: (v, dX)), r"must return \(value, dparams, dX\)"),
        (spoilt(lambda v, dp, dX: (v, dp, dX[:, :1])), "must have shape"),
        (spoilt(lambda *all: all, positive_params=("slope",)), "'slope'.*must be positive"),
        (spoilt(lambda *all: all, reads_data=False), "NaN"),
        (spoilt(lambda *all: all, target=lambda *a: np.random.default_rng().random(40)), "seed"),
    ],
)
def test_a_faulty_prior_is_told_its_fault(prior, message):
    with pytest.raises(AssertionError, match=message):
        check_prior(prior)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s, Y, q, rng: rng.normal(size=(len(Y), q + 1)), "must have shape"),
        (lambda s, Y, q, rng: np.random.default_rng().normal(size=(len(Y), q)), "same seed"),
        (lambda s, Y, q, rng: np.negative(Y, out=Y)[:, :q], "alters its argument Y"),
        (lambda s, Y, q, rng: np.zeros((len(Y), q)), "unit variance"),
    ],
)
def test_a_faulty_start_is_told_its_fault(call, message):
    with pytest.raises(AssertionError, match=message):
        check_start(type("Spoilt", (Start,), {"__call__": call})())


def test_the_built_in_densities_against_scipy():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(12, 2)), np.empty((12, 6))
    assert Gaussian().log_density({}, {}, X)[0] == pytest.approx(
        norm.logpdf(X).sum() - X.size * norm.logpdf(0)
    )
    U = (X - X.mean(0)) / (X - X.mean(0)).std()
    before, after = np.delete(U, [4, 11], 0), np.delete(U, [0, 5], 0)
    K = 0.1 * np.exp(-((before[:, None] - before) ** 2).sum(2) / 2) + 0.011 * np.eye(10)
    wanted = 3 * multivariate_normal(cov=K).logpdf((after - before).T).sum()
    prior = Dynamics(weight=3)
    found = prior.log_density(*prior.init(Y, X, rng, lengths=np.array([5, 7])), X)
    assert found[0] == pytest.approx(wanted)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    terms=st.lists(
        st.sampled_from([Gaussian(), Neighbours(), Dynamics(), Exactly(), InChunks(1)]),
        min_size=2,
        max_size=4,
    ),
    n_rows=st.sampled_from([20, 600]),
    constrained=st.booleans(),
)
def test_the_log_prior_of_a_sum_is_the_sum_of_its_terms(begin, terms, n_rows, constrained):
    Y = np.random.default_rng(0).normal(size=(n_rows, 3))
    model = (BCGPLVM(mapping="linear") if constrained else GPLVM()).set_params(
        init="pca", n_inducing=5
    )

    def log_prior(prior):
        objective, params = begin(model.set_params(prior=prior + Flat()), Y)  # a sum is as given
        params["mapping"] = {name: 1.1 * w for name, w in params["mapping"].items()}
        return objective.evaluate(params).log_prior

    assert log_prior(sum(terms[1:], terms[0])) == pytest.approx(sum(map(log_prior, terms)))


@both
def test_a_prior_sees_every_row_of_large_data_whether_or_not_it_splits(begin, Estimator):
    Y = np.random.default_rng(0).normal(size=(13_000, 3))
    Y[-1, 1] = np.nan
    found = []
    for prior in Exactly(), InChunks():
        objective, params = begin(Estimator(prior=prior, init="pca", n_inducing=5), Y)
        params["prior"]["slope"] += 0.5
        found.append(objective.evaluate(params))
    miss = objective.points(params)[:, 0] - 0.5 * (Y[:, 0] - Y[:, 0].mean())
    for evaluation in found:
        assert evaluation.log_prior == pytest.approx(
            -(miss @ miss / 1.01 + len(Y) * np.log(1.01)) / 2
        )
    assert found[0].gradients["prior"] == pytest.approx(found[1].gradients["prior"])


@both
def test_a_users_prior_acts_learns_and_is_saved(curve, tmp_path, Estimator):
    model = Estimator(prior=Column(0) + Gaussian(), init=PCAStart(), max_iter=300, tol=0)
    model.fit(curve := curve * [2, 1, 1, 1, 1]).set_params(random_state=1)
    assert abs(np.corrcoef(model.embedding_[:, 0], curve[:, 0])[0, 1]) > 0.9
    assert model.prior_params_["left.noise"] < 0.1
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert (loaded.prior.left.column, type(loaded.init)) == (0, PCAStart)
    np.testing.assert_equal(loaded.prior_params_, model.prior_params_)
    resumed = loaded.set_params(warm_start=True, max_iter=1).fit(curve)
    assert 0 <= resumed.history_[0] - model.history_[-1] < 5


@both
@pytest.mark.parametrize("prior", ["neighbours+dynamics", "dynamics + gaussian"])
def test_a_sum_with_dynamics_takes_lengths_and_forecasts(curve, tmp_path, Estimator, prior):
    model = Estimator(prior=prior, max_iter=100, tol=0).fit(curve[:54], lengths=[24, 30])
    model.save(tmp_path / "model.npz")
    rows = load(tmp_path / "model.npz").forecast(3, sequence=0)
    np.testing.assert_array_equal(rows, model.forecast(3, sequence=0))
    assert (rows - curve[24:27]).std() < (curve[23] - curve[24:27]).std()


def test_smoothness_multiplies_its_term_of_a_sum(begin, curve):
    def log_prior(**settings):
        objective, params = begin(BCGPLVM(**settings), curve)
        return objective.evaluate(params).log_prior

    wanted = log_prior(prior="gaussian") + 3 * log_prior(prior="neighbours")
    assert log_prior(prior="gaussian+neighbours", smoothness=3) == pytest.approx(wanted)


def test_a_warm_start_may_change_the_prior(curve):
    model = BCGPLVM(warm_start=True, **QUICK).fit(curve)
    assert model.set_params(prior="gaussian").fit(curve[:40]).embedding_.shape == (40, 2)
    assert list(model.set_params(prior="dynamics", smoothness=0).fit(curve).prior_params_) == [
        "variance",
        "noise",
    ]


def test_a_users_start_reaches_the_rows_beyond_the_sample():
    t = np.random.default_rng(0).uniform(-1, 1, size=(13_000, 2))
    model = GPLVM(init=LastColumns(), n_inducing=5, max_iter=0, noise="shared")
    X = model.fit_transform(np.hstack([t**3, t]))
    np.testing.assert_allclose(X, (t - t.mean(0)) / t.std(0), atol=0.1)


def test_restarts_shake_a_start_that_repeats_itself(curve):
    model = GPLVM(init=LastColumns(), max_iter=30, tol=0)
    once, often = (model.set_params(n_init=n).fit(curve).history_[-1] for n in (1, 8))
    assert often > once


@pytest.mark.parametrize("shape", [(40, 6), (6, 40), (700, 600)])
def test_the_pca_start_against_a_full_decomposition(shape):
    rng = np.random.default_rng(0)
    Y = rng.normal(size=shape) * 0.7 ** np.arange(shape[1])
    wanted = PCA(2, svd_solver="full").fit_transform(Y)
    np.testing.assert_allclose(abs(PCAStart()(Y, 2, rng)), abs(wanted / wanted.std(0)), atol=1e-6)
