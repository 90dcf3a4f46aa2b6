"""The estimators as scikit-learn users meet them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial import procrustes
from scipy.stats import norm
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info, threadpool_limits

from bcgplvm import BCGPLVM, GPLVM
from bcgplvm._fit import fitting, local_model
from bcgplvm.datasets import load_stick
from bcgplvm.landmarks import LandmarkMapping
from bcgplvm.mappings import MLPMapping
from bcgplvm.metrics import jump
from bcgplvm.optimisers import LBFGS

both = pytest.mark.parametrize("Estimator", [GPLVM, BCGPLVM])
approximations = pytest.mark.parametrize("approximation", ["exact", "vfe", "fitc"])


@both
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(Estimator):
    results = check_estimator(Estimator(max_iter=5))
    assert sum(result["status"] == "passed" for result in results) > 35


def test_grid_search_without_labels_over_a_named_parts_settings(curve):
    pipeline = make_pipeline(StandardScaler(), BCGPLVM(mapping="landmark", max_iter=20, tol=0))
    grid = {"bcgplvm__mapping__n_landmarks": [3, 30]}
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(pipeline, grid, cv=folds, error_score="raise").fit(curve)
    assert search.best_estimator_[-1].mapping.n_landmarks == 30
    assert pipeline[-1].mapping == "landmark"


def test_a_name_and_its_settings_can_be_set_together():
    model = BCGPLVM().set_params(mapping__n_hidden=3, mapping="mlp", kernel__ard=True)
    assert isinstance(model.mapping, MLPMapping)
    assert (clone(model).mapping.n_hidden, clone(model).kernel.ard) == (3, True)


@pytest.mark.parametrize("library", [pd, pl])
def test_data_frames(curve, library):
    frame = library.DataFrame(dict(zip("abcde", curve.T, strict=True)))
    model = BCGPLVM().set_output(transform=library.__name__)
    latent = model.fit_transform(frame)
    assert isinstance(latent, library.DataFrame)
    assert list(latent.columns) == ["bcgplvm0", "bcgplvm1"]
    np.testing.assert_array_equal(model.embedding_, BCGPLVM().fit(curve).embedding_)
    assert model.inverse_transform(model.transform(frame)).shape == curve.shape
    with pytest.raises(ValueError, match="feature names"):
        model.transform(frame[list("bacde")])


@pytest.mark.parametrize(
    "method", ["transform", "inverse_transform", "impute", "score_samples", "sample", "save"]
)
def test_unfitted(curve, method):
    with pytest.raises(NotFittedError):
        getattr(BCGPLVM(), method)(curve)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 0}, "n_components must be"),
        ({"approximation": "sparse"}, "'vfe'"),
        ({"n_inducing": 0.5}, "n_inducing must be"),
        ({"prior": "flat"}, "'gaussian'"),
        ({"init": "tsne"}, "'pca'"),
        ({"init": np.ones((3, 2))}, r"shape \(60, 2\)"),
        ({"init": np.ones((60, 2))}, "same point"),
        ({"kernel": "rbf+cubic"}, "'cubic'.*matern32"),
        ({"mapping": MLPMapping}, "instance"),
        ({"mapping": MLPMapping(0)}, "n_hidden must be"),
        ({"smoothness": -1}, "smoothness must be"),
        ({"smoothness": 2, "prior": "gaussian"}, "smoothness has no effect"),
        ({"smoothness": 2, "prior": None}, "smoothness has no effect"),
        ({"verbose": "banana"}, "verbose must be"),
        ({"prior": "gaussian*dynamics"}, "No prior named"),
        ({"prior": MLPMapping()}, "instance of bcgplvm.Prior"),
        ({"standardise": "no"}, "standardise must be"),
        ({"random_state": "a"}, "random_state must be"),
    ],
)
def test_a_bad_setting_is_named(curve, settings, message):
    with pytest.raises(ValueError, match=message):
        BCGPLVM(**settings).fit(curve)


def test_setting_a_parts_parameter_leaves_the_fitted_model(curve):
    model = BCGPLVM(mapping=LandmarkMapping()).fit(curve).set_params(mapping__n_neighbours=2)
    np.testing.assert_allclose(model.transform(curve), model.embedding_)


def test_a_failed_fit_leaves_the_earlier_model(curve):
    model = BCGPLVM().fit(curve)
    with pytest.raises(ValueError, match="constant"):
        model.fit(np.ones((9, 3)))
    np.testing.assert_allclose(model.transform(curve), model.embedding_)


@both
def test_the_default_converges_and_its_history_rises(curve, Estimator):
    model = Estimator().fit(curve)
    assert model.converged_
    assert len(model.history_) == model.n_iter_ < model.n_evaluations_
    assert (np.diff(model.history_) >= 0).all()


def test_stopping_short_warns(curve):
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        assert not BCGPLVM(max_iter=3).fit(curve).converged_


def test_restarts_keep_the_best(curve):
    model = GPLVM(init="random", max_iter=20, tol=0)
    reached = [model.set_params(n_init=n).fit(curve).history_[-1] for n in (1, 2, 6)]
    assert reached == sorted(reached)
    assert reached[-1] > reached[0]


def test_a_given_start_is_used_and_not_altered(curve):
    start = curve[:, :2].copy()
    np.testing.assert_array_equal(GPLVM(init=start, max_iter=0).fit(curve).embedding_, start)
    GPLVM(init=start).fit(curve)
    np.testing.assert_array_equal(start, curve[:, :2])


def test_smoothness_costs_likelihood(curve):
    reached = [BCGPLVM(smoothness=s).fit(curve).log_likelihood_ for s in (0.01, 1, 100)]
    assert reached == sorted(reached, reverse=True)


class Impatient(LBFGS):
    """Presses Ctrl-C in the first round that moves the latent points."""

    def minimise(self, fun, x0, max_iter, callback=None):
        result = super().minimise(fun, x0, min(max_iter, 4), callback)
        if result.x[0]:
            raise KeyboardInterrupt
        return result


@both
@approximations
def test_ctrl_c_keeps_the_best_model_and_a_warm_start_goes_on(curve, Estimator, approximation):
    model = Estimator(optimiser=Impatient(), approximation=approximation, n_inducing=10, n_init=3)
    with pytest.warns(ConvergenceWarning, match="Interrupted"):
        model.fit(curve)
    assert model.interrupted_
    assert np.isfinite(model.transform(curve)).all()
    reached = model.history_[-1]
    model.set_params(optimiser="lbfgs", warm_start=True, max_iter=20, tol=0).fit(curve)
    assert not model.interrupted_
    assert model.history_[-1] > model.history_[0] >= reached


@pytest.mark.parametrize("step", ["Model", "complaint"])
def test_ctrl_c_after_the_optimiser_has_ended_keeps_the_fit(curve, monkeypatch, step):
    whole, real = BCGPLVM().fit(curve), getattr(fitting, step)

    def interrupted_once(*arguments):
        monkeypatch.setattr(fitting, step, real)
        raise KeyboardInterrupt

    monkeypatch.setattr(fitting, step, interrupted_once)
    with pytest.warns(ConvergenceWarning, match="Interrupted"):
        model = BCGPLVM().fit(curve)
    assert model.interrupted_
    np.testing.assert_array_equal(model.score_samples(curve), whole.score_samples(curve))


def test_calibration_waits_until_it_is_needed_and_survives_ctrl_c(curve, monkeypatch):
    expected, real = BCGPLVM().fit(curve).p_values(curve + 0.1), local_model.calibrated

    def interrupted(sample):
        raise KeyboardInterrupt

    monkeypatch.setattr(local_model, "calibrated", interrupted)
    model = BCGPLVM().fit(rows := curve.copy())
    model.inverse_transform(model.transform(curve + 0.1))
    assert not model.interrupted_
    with pytest.raises(KeyboardInterrupt):
        model.p_values(curve)

    rows[:] = model.embedding_[:] = 0  # what the user does meanwhile has no effect on it
    monkeypatch.setattr(local_model, "calibrated", real)
    np.testing.assert_array_equal(model.p_values(curve + 0.1), expected)
    monkeypatch.setattr(local_model, "calibrated", interrupted)
    np.testing.assert_array_equal(model.p_values(curve + 0.1), expected)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        *[("kernel", "linear"), ("kernel__ard", True), ("mapping__n_neighbours", 3)],
        *[("n_components", 1), ("approximation", "vfe"), ("n_inducing", 5), ("standardise", True)],
    ],
)
def test_a_warm_start_refuses_another_model(curve, setting, value):
    model = BCGPLVM(warm_start=True).fit(curve)
    with pytest.raises(ValueError, match=f"cannot change the {setting.partition('__')[0]}"):
        model.set_params(**{setting: value}).fit(curve)


def test_n_inducing_acts_or_is_remarked_on(curve):
    auto, sparse = (GPLVM(approximation=a, n_inducing=5, max_iter=0) for a in ("auto", "vfe"))
    assert auto.fit(curve).log_likelihood_ == sparse.fit(curve).log_likelihood_
    with pytest.warns(UserWarning, match="n_inducing has no effect"):
        auto.set_params(approximation="exact").fit(curve)


@both
@pytest.mark.parametrize("gaps", [False, True])
def test_a_training_row_is_placed_at_its_own_point(Estimator, gaps):
    Y = load_iris().data
    Y[::9, 1] = np.nan if gaps else Y[::9, 1]
    latent = (model := Estimator()).fit_transform(Y)
    np.testing.assert_array_equal(latent, model.embedding_)
    np.testing.assert_allclose(model.transform(Y[::-1] + 1e-9), latent[::-1], atol=1e-3)


def test_kernel_params_are_the_fitted_values(curve):
    model = GPLVM(kernel="rbf+bias", noise="shared").fit(curve)
    params, far = model.kernel_params_, [[1e6, 1e6]]
    assert list(params) == ["left.lengthscale", "left.variance", "right.variance"]
    params["left.variance"] *= 2  # a copy
    least = model.kernel_params_["left.variance"] * model.scale_**2 + model.noise_variance_
    variance = model.inverse_transform(far, return_std=True)[1][0] ** 2
    assert (least <= variance).all()
    assert (variance <= least + params["right.variance"] * model.scale_**2).all()


@pytest.mark.parametrize("optimiser", ["lbfgs", "scg"])
def test_the_low_rank_mapping_holds_the_stick_man_together_with_no_prior(optimiser):
    Y = load_stick().data
    model = BCGPLVM(mapping="lowrank", prior=None, init="pca", optimiser=optimiser, tol=0)
    start, early, late = (clone(model).set_params(max_iter=n).fit(Y) for n in (0, 300, 3000))
    assert procrustes(early.embedding_, late.embedding_)[2] < 1e-4
    assert procrustes(start.embedding_, late.embedding_)[2] > 1e-2
    assert jump(late.embedding_) < 3


def test_the_low_rank_mapping_takes_more_rows_than_the_full_one():
    Y = np.sin(np.random.default_rng(0).uniform(-1, 1, (13_000, 2)) @ [[1, 2, 0], [0, 1, 2]])
    model = BCGPLVM(mapping="lowrank", init="pca", n_inducing=30, max_iter=10, tol=0)
    model.set_params(noise="shared").fit(Y)
    assert (model.inverse_transform(model.transform(Y)) - Y).std() < 0.3 * Y.std()


def test_progress_is_shown_only_when_wanted(curve, capsys):
    BCGPLVM().fit(curve)
    assert not capsys.readouterr().err
    BCGPLVM(verbose=True).fit(curve)
    assert "Fitting" in capsys.readouterr().err


def test_threads_change_nothing_and_are_given_back(curve):
    Y = np.random.default_rng(0).normal(np.tile(curve, (12, 1)), 0.03)
    before, found = threadpool_info(), []
    for threads in 1, 2:
        with threadpool_limits(threads):
            found.append(BCGPLVM(max_iter=10, tol=0, n_inducing=20).fit(Y).embedding_)
    np.testing.assert_array_equal(*found)
    assert threadpool_info() == before


@both
@approximations
def test_shared_noise_scores_a_row_at_its_point(curve, Estimator, approximation):
    model = Estimator(approximation=approximation, n_inducing=15, max_iter=30, tol=0)
    model.set_params(noise="shared").fit(curve)
    rows = curve[:8] + np.arange(8)[:, None] // 4
    rows[0, 0] = np.nan
    mean, std = model.inverse_transform(model.transform(rows), return_std=True)
    scores = model.score_samples(rows)
    np.testing.assert_allclose(scores, np.nansum(norm.logpdf(rows, mean, std), 1))
    assert scores[:4].min() > scores[4:].max()
    assert model.score(rows) == scores.mean()


@both
def test_samples_resemble_the_data(curve, Estimator):
    model = Estimator().fit(curve)
    rows = model.sample(500)
    np.testing.assert_allclose(np.cov(rows.T), np.cov(curve.T), atol=0.15)
    np.testing.assert_array_equal(rows, model.sample(500))


def test_relevance_finds_the_dimensions_in_use():
    rng = np.random.default_rng(0)
    Y = np.sin(rng.normal(size=(60, 1)) @ rng.normal(size=(1, 12))) + rng.normal(0, 0.01, (60, 12))
    relevance = GPLVM(3).set_params(kernel__ard=True).fit(Y).relevance_
    assert relevance.sum() == pytest.approx(1)
    assert relevance.max() > 0.8


@both
@approximations
def test_imputation_beats_column_means(curve, Estimator, approximation):
    rng = np.random.default_rng(0)
    curve = curve @ rng.normal(size=(5, 12))  # enough columns that a few gaps leave no doubt
    hidden = rng.random(curve.shape) < 0.1
    Y = np.where(hidden, np.nan, curve)
    model = Estimator(approximation=approximation, n_inducing=20, max_iter=60, tol=0).fit(Y)
    filled, std = model.impute(Y, return_std=True)
    np.testing.assert_array_equal(filled[~hidden], curve[~hidden])
    np.testing.assert_array_equal(std > 0, hidden)
    assert (filled - curve)[hidden].std() < 0.5 * (curve - curve.mean(0))[hidden].std()
    if Estimator is BCGPLVM:
        np.testing.assert_allclose(model.transform(Y), model.embedding_)


def test_a_masked_cell_is_missing(curve):
    masked = np.ma.masked_greater(curve, 1.0)
    found = [BCGPLVM().fit(Y).embedding_ for Y in (masked, masked.filled(np.nan))]
    np.testing.assert_array_equal(*found)


@both
@pytest.mark.parametrize("approximation", ["exact", "vfe"])
def test_each_sequence_is_continued_from_its_own_end(curve, Estimator, approximation):
    model = Estimator(
        3, prior="dynamics", approximation=approximation, n_inducing=40, max_iter=600, tol=0
    )
    second = np.roll(curve, 30, axis=0)[:45] + 0.03 * np.random.default_rng(1).normal(size=(45, 5))
    model.fit(np.vstack([curve[:50], second]), lengths=[50, 45])
    for sequence, end in (0, 50), (1, 15):
        rows, std = model.forecast(6, sequence, return_std=True)
        truth = curve[end : end + 6]
        assert (rows - truth).std() < 0.6 * (curve[end - 1] - truth).std()
        assert (abs(rows - truth) < 3 * std).mean() > 0.8


def test_mistakes_with_sequences_are_named(curve):
    with pytest.raises(ValueError, match="adds up to 50"):
        GPLVM(prior="dynamics").fit(curve, lengths=[20, 30])
    with pytest.raises(ValueError, match="prior='dynamics'"):
        GPLVM().fit(curve, lengths=[30, 30])
    with pytest.raises(ValueError, match="prior='dynamics'"):
        BCGPLVM().fit(curve).forecast(3)
