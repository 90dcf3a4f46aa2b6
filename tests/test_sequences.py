"""Sequences, as the estimators take them. The experiments hold the measures on real recordings."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

from bcgplvm import BCGPLVM, GPLVM, BayesianGPLVM, Prior, load
from bcgplvm.datasets import load_stick
from bcgplvm.metrics import jump
from bcgplvm.priors import Dynamics

NOISE = 0.03
QUICK = {"prior": "dynamics", "max_iter": 30, "tol": 0}


def laps(n_frames, first=0):
    """A closed curve that is gone round about every 25 frames."""
    phase = np.arange(first, first + n_frames)[:, None] / 4
    clean = np.sin(phase * [1, 1, 2, 2, 3] + [0, 1.6, 0, 1.6, 1])
    return clean + NOISE * np.random.default_rng(first).normal(size=clean.shape)


def hidden(Y, *gaps):
    Y = Y.copy()
    for gap in gaps:
        Y[gap] = np.nan
    return Y


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.fixture(scope="module", params=["local", "shared"])
def model(request):
    Y = np.vstack([laps(60), laps(45, first=110)])
    return BCGPLVM(3, noise=request.param, prior="dynamics").fit(Y, lengths=[60, 45])


def test_each_sequence_and_any_recent_frames_are_continued(model):
    recent = hidden(laps(12, first=300), np.s_[5], np.s_[-1, :2])
    for source, end in ({"sequence": 0}, 60), ({}, 155), ({"after": recent}, 312):
        rows, std = model.forecast(6, return_std=True, **source)
        np.testing.assert_allclose(rows, model.forecast(6, **source), atol=1e-9)
        assert rmse(errors := rows - laps(6, end)) < 0.2
        assert (abs(errors) < 3 * std).mean() > 0.9
    np.testing.assert_allclose(model.forecast(4, after=laps(60)), model.forecast(4, 0), atol=1e-6)
    assert np.isfinite(model.forecast(2, after=recent[:1])).all()


def test_random_paths_have_the_forecasts_deviations_and_follow_the_seed(model):
    (rows, std), paths = model.forecast(4, return_std=True), model.forecast(4, n_paths=500)
    assert paths.shape == (500, 4, 5)
    np.testing.assert_allclose(np.sqrt(np.mean((paths - rows) ** 2, 0)), std, rtol=0.25)
    first, again, other = (model.forecast(2, n_paths=1, random_state=s) for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_a_new_sequence_is_filled_and_what_was_seen_is_kept(model):
    truth = laps(70, first=400)
    Y = hidden(truth, np.s_[10:35, 2:4], np.s_[45:48], np.s_[55::4, 0], np.s_[-1])
    filled, std = model.impute(Y, return_std=True, lengths=[70])
    gaps = np.isnan(Y)
    np.testing.assert_array_equal(filled[~gaps], Y[~gaps])
    np.testing.assert_array_equal(std > 0, gaps)
    assert rmse((filled - truth)[gaps]) < 0.12
    assert (abs(filled - truth) < 2 * std)[gaps].mean() > 0.85
    assert jump(model.transform(Y, lengths=[70])) < 2 * jump(model.transform(truth))


def test_a_column_that_a_new_sequence_never_shows_comes_from_the_model(model):
    truth = laps(20, first=500)
    filled = model.impute(hidden(truth, np.s_[:, 4], np.s_[7]), lengths=[20])
    assert rmse((filled - truth)[:, 4]) < 0.15


def test_nothing_reaches_across_the_end_of_a_sequence(model):
    truth = np.vstack([laps(30, first=600), laps(30, first=641)])
    Y = hidden(truth, 29, 30)
    apart, joined = (model.impute(Y, lengths=n)[29:31] - truth[29:31] for n in ([30, 30], [60]))
    assert rmse(apart) < rmse(joined) / 2


@pytest.mark.parametrize("shape", [(1, 5), (2, 5), (9, 5)])
def test_sequences_with_next_to_nothing_in_them(model, shape):
    for Y in np.full(shape, np.nan), hidden(np.ones(shape), np.s_[-1, 1:]):
        for lengths in [len(Y)], [1] * len(Y):
            assert np.isfinite(model.impute(Y, return_std=True, lengths=lengths)).all()
        assert np.isfinite(model.transform(Y, lengths=[len(Y)])).all()


def test_a_slip_does_not_spread_and_a_drift_is_no_slip():
    model, truth = BCGPLVM(**QUICK).fit(laps(60)), laps(60, first=200)
    truth[:, 0] += np.arange(60) / 2
    Y = hidden(truth, np.s_[50:52])
    Y[49, 1] = 9999
    filled = model.impute(Y, lengths=[60])
    assert filled[49, 1] == 9999
    assert rmse((filled - truth)[50:52]) < 0.25


def test_a_smooth_column_is_filled_smoothly_beside_a_far_larger_noisy_one():
    t = np.arange(120)
    truth = np.column_stack([np.sin(t / 9), 1000 * np.random.default_rng(0).normal(size=(120, 2))])
    Y = hidden(truth, np.s_[10::15])
    seen = ~np.isnan(Y[:, 0])
    model = GPLVM(1, noise="shared", **QUICK).fit(laps(30)[:, [0, 1, 0]] * truth.std(0))
    filled = model.impute(Y, lengths=[120])
    assert rmse((filled - truth)[:, 0]) < 0.01 * rmse(truth[~seen, 0])
    assert rmse(filled - truth) < rmse(CubicSpline(t[seen], Y[seen])(t) - truth)


def test_a_gap_that_takes_several_jobs_has_no_seam(model):
    truth = laps(520, first=700)
    errors = (model.impute(hidden(truth, np.s_[60:480, 4]), lengths=[520]) - truth)[:, 4]
    assert abs(errors).max() < 6 * NOISE


@pytest.mark.parametrize("Estimator", [GPLVM, BCGPLVM, BayesianGPLVM])
def test_lost_frames_are_fitted_saved_and_resumed(Estimator, tmp_path):
    truth = laps(80)
    Y = pd.DataFrame(hidden(truth, 0, np.s_[30:34], np.s_[50:60, 1:]), columns=list("abcde"))
    Estimator(2, standardise=True, **QUICK).fit(Y).save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    np.testing.assert_array_equal(model.transform(Y, lengths=[80]), model.embedding_)
    assert jump(model.embedding_) < 4
    assert rmse((model.impute(Y, lengths=[80]) - truth)[Y.isna()]) < 0.15
    if Estimator is BayesianGPLVM:
        _, std = model.transform(Y, return_std=True, lengths=[80])
        assert std[31].min() > std[20].max()
    more = Y if Estimator is GPLVM else Y[10:]
    assert jump(model.set_params(warm_start=True).fit(more).embedding_) < 4


def test_dask_arrays_give_the_same():
    Y = hidden(laps(60), np.s_[20:23], np.s_[40:50, 0])
    rows = da.from_array(Y, chunks=25)
    local, lazy = (BCGPLVM(n_inducing=10, **QUICK).set_params(max_iter=2).fit(a) for a in (Y, rows))
    np.testing.assert_allclose(lazy.embedding_, local.embedding_, atol=1e-4)
    found = lazy.impute(rows, return_std=True, lengths=[60])
    assert all(isinstance(result, da.Array) for result in found)
    np.testing.assert_allclose(found, local.impute(Y, return_std=True, lengths=[60]), atol=1e-4)


def test_the_fitted_path_stays_where_frames_are_nearly_blank():
    S = load_stick().data
    model = BCGPLVM(3, prior="dynamics").fit(hidden(S, np.s_[30:38, 3:]))
    assert jump(model.embedding_) < 2.5
    assert rmse((model.inverse_transform(model.embedding_) - S)[30:38]) < S.std(0).mean() / 2


@pytest.mark.parametrize("Estimator", [GPLVM, BCGPLVM])
def test_the_runners_path_is_whole_in_a_plane(Estimator):
    assert jump(Estimator(prior="dynamics").fit(load_stick().data).embedding_) < 4


def test_a_second_order_follows_a_path_through_its_own_crossing():
    angle = 0.3 * np.arange(90)
    eight = np.column_stack([np.sin(angle), np.sin(2 * angle)])
    Y = eight + 0.01 * np.random.default_rng(0).normal(size=eight.shape)
    settings = QUICK | {"mapping": "linear", "init": "pca", "noise": "shared"}
    first, second = (
        rmse(BCGPLVM(**settings).set_params(prior__order=k).fit(Y[:70]).forecast(20) - eight[70:])
        for k in (1, 2)
    )
    assert second < first / 3


def test_a_plugin_that_takes_lengths_needs_no_flow():
    class Timed(Prior):
        requests = ("lengths",)

        def init(self, Y, X0, rng, lengths):
            return {}, {}

        def log_density(self, params, fixed, X):
            return 0.0, {}, 0 * X

    model, new = BCGPLVM(**QUICK | {"prior": Timed()}).fit(laps(60)), laps(9, first=70)
    np.testing.assert_allclose(model.transform(new, lengths=[9]), model.transform(new))
    assert rmse(model.forecast(3) - laps(3, first=60)) < 0.2


MISTAKES = {
    "adds up to 50": lambda m: m.impute(laps(60), lengths=[20, 30]),
    "length must be a whole": lambda m: m.transform(laps(6), lengths=[6, 0]),
    "row 2 is missing.*lengths": lambda m: m.impute(hidden(laps(6), 2)),
    "row 1, column 0 is infinite": lambda m: m.forecast(1, after=[[0] * 5, [np.inf] * 5]),
    "has 4 features": lambda m: m.forecast(1, after=laps(9)[:, :4]),
    "not both": lambda m: m.forecast(1, 0, after=laps(9)),
    "n_paths or return_std": lambda m: m.forecast(1, return_std=True, n_paths=2),
    "need prior='dynamics'": lambda m: GPLVM().fit(laps(9), lengths=[9]),
    "fitted with prior='dynamics'": lambda m: GPLVM().fit(laps(9)).impute(laps(9), lengths=[9]),
    "row 3 is missing.*dynamics": lambda m: GPLVM().fit(hidden(laps(9), 3)),
    "at least 4 rows": lambda m: GPLVM(prior=Dynamics(order=3)).fit(laps(9), lengths=[3] * 3),
    "order must be": lambda m: GPLVM(prior=Dynamics(order=0)).fit(laps(9)),
    "weight must be": lambda m: GPLVM(prior=Dynamics(weight=-1)).fit(laps(9)),
    "No kernel named": lambda m: GPLVM(prior=Dynamics(kernel="spline")).fit(laps(9)),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        MISTAKES[message](model)
