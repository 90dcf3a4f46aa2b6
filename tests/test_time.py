"""The algebra of sequences, against dense formulas, pandas and finite differences."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, minimize
from scipy.stats import multivariate_normal

from bcgplvm._data.columns import Units
from bcgplvm._time import blends, borrowing, filling
from bcgplvm._time.bones import Bones
from bcgplvm._time.frames import Frames, tails
from bcgplvm.kernels import RBF, Linear
from bcgplvm.priors import Dynamics
from bcgplvm.testing import check_prior

seeded = settings(max_examples=30, derandomize=True, deadline=None, database=None)
some_lengths = st.lists(st.integers(1, 400), min_size=1, max_size=4).map(np.array)
TIMES = np.arange(25)
K = blends.in_time(TIMES, TIMES, [4])[0] + 0.01 * np.eye(25)


def with_runs_of_gaps(lengths, seed):
    rng = np.random.default_rng(seed)
    Y = rng.normal(size=(lengths.sum(), 3))
    for first in rng.integers(len(Y), size=5):
        Y[first : first + int(3 ** rng.uniform(0, 6)), rng.random(3) < 0.5] = np.nan
    return Frames(Y, lengths)


@seeded
@given(some_lengths, st.integers(0, 99))
def test_bridging_is_pandas_interpolation_within_each_sequence(lengths, seed):
    frames = with_runs_of_gaps(lengths, seed)
    parts = map(pd.DataFrame, np.split(frames.values, lengths.cumsum()[:-1]))
    wanted = pd.concat(part.interpolate(limit_direction="both") for part in parts).fillna(0)
    np.testing.assert_allclose(frames.bridged().values, wanted, atol=1e-12)


@seeded
@given(some_lengths, st.integers(0, 99))
def test_the_jobs_cover_every_gap_and_nothing_else(lengths, seed):
    frames = with_runs_of_gaps(lengths, seed)
    due, says = np.isnan(frames.values), np.zeros(frames.values.shape)
    for job in filling._jobs(due, *frames.gaps()):
        says[job.rows] += job.say[:, None] * job.cells
    np.testing.assert_array_equal(says > 0, due)


@seeded
@given(some_lengths, st.integers(64, 2000))
def test_tails_are_the_ends_and_nearly_fill_their_room(lengths, most):
    rows, kept = tails(lengths, most)
    ends = [np.arange(stop - n, stop) for stop, n in zip(lengths.cumsum(), kept, strict=True)]
    np.testing.assert_array_equal(rows, np.concatenate(ends))
    assert min(most, lengths.sum()) - len(lengths) < len(rows) <= most


@settings(seeded, max_examples=20)
@given(st.lists(st.integers(1, 50), min_size=1, max_size=3), st.integers(0, 9999))
def test_any_gaps_in_any_frames_get_finite_means_and_variances(lengths, seed):
    rng, lengths = np.random.default_rng(seed), np.array(lengths)
    causes = rng.normal(size=(lengths.sum(), 2)).cumsum(0).cumsum(0)
    Y = causes @ (rng.normal(size=(2, 9)) * rng.choice([0, 1e-6, 1, 1], 9)) / abs(causes).max()
    Y += rng.choice([0, 1e-8, 0.1]) * rng.normal(size=Y.shape)
    Y[rng.random(Y.shape) < rng.choice([0, 0.05, 0.5, 0.95])] = np.nan
    Y[rng.integers(len(Y)) :][: rng.integers(30), rng.integers(9) :] = np.nan
    units, nothing = Units(np.zeros(9), np.ones(9), 1), Frames(Y[:0], lengths[:0])
    with np.errstate(divide="raise", over="raise", invalid="raise"):
        mean, variance = filling.filled(Frames(Y, lengths), nothing, units)
    assert abs(mean).max() < 100
    np.testing.assert_array_equal(np.where(np.isnan(Y), np.nan, mean), Y)
    np.testing.assert_array_equal(variance > 0, np.isnan(Y))


def test_the_weights_of_a_blend_maximise_scipys_density():
    rng, bases = np.random.default_rng(0), np.array(blends.in_time(TIMES, TIMES, [2, 8]))
    Y = rng.multivariate_normal(0 * TIMES, bases.sum(0) + 0.1 * np.eye(25), size=6).T
    Y[3:6, 0] = Y[10] = np.nan

    def loss(logs):
        C = 1 + np.tensordot(np.exp(logs), [np.eye(25), *bases], 1)
        columns = zip(Y.T, ~np.isnan(Y.T), strict=True)
        return -sum(multivariate_normal(cov=C[s][:, s]).logpdf(y[s]) for y, s in columns)

    assert loss(np.log(blends.blend_weights(bases, Y))) < minimize(loss, np.zeros(3)).fun + 0.01


@pytest.mark.parametrize("rectangle", [True, False])
def test_borrowing_is_conditioning_a_kronecker_product(rectangle, monkeypatch):
    rng = np.random.default_rng(0)
    across = np.cov(rng.normal(size=(4, 7)))
    monkeypatch.setattr(borrowing, "_precision", lambda *_: np.linalg.inv(across))
    monkeypatch.setattr(borrowing, "_unrest", lambda *_: np.ones(25))
    truth = rng.multivariate_normal(0 * TIMES, K, size=4).T
    missing = np.outer(abs(TIMES - 9) < 3, [1, 0, 1, 0]) > 0
    missing |= (not rectangle) & (rng.random((25, 4)) < 0.2)
    filled = np.where(missing, np.nan, truth)
    for gap in (gaps := borrowing.conditioned(K, filled, np.zeros(4))):
        filled[gap.rows[:, None], gap.columns] = gap.mean

    seen = zip(truth.T, ~missing.T, strict=True)
    scale = np.sqrt([y[s] @ np.linalg.solve(K[s][:, s], y[s]) / (s.sum() + 1) for y, s in seen])
    C, m = np.kron(K, across * np.outer(scale, scale)), missing.ravel()
    gain = np.linalg.solve(C[~m][:, ~m], C[~m][:, m]).T
    np.testing.assert_allclose(filled[missing], gain @ truth[~missing], atol=2e-3)
    if rectangle:
        wanted = np.diag(C[m][:, m] - gain @ C[~m][:, m])
        np.testing.assert_allclose(gaps[0].variances().ravel(), wanted)


def test_intervals_widen_where_the_motion_is_wild():
    times = np.arange(200)
    C = blends.in_time(times, times, [4])[0] + 1e-4 * np.eye(200)
    Y = np.random.default_rng(0).multivariate_normal(0 * times, C, size=8).T
    Y *= np.interp(times, [120, 160], [1, 5])[:, None]
    Y[[50, 180]] = np.nan
    calm, wild = borrowing.conditioned(C, Y, np.ones(8))[0].spread
    assert np.all(wild > 1.5 * calm)


def test_bones_give_the_likeliest_point_and_ignore_an_unsure_end():
    ends, lengths = np.array([[0, 1], [1, 2]]), np.array([1.0, 1.2])
    bones, guess = Bones(ends, lengths, np.full(2, 1e-3)), np.array([1.1, 0.7, 0.2])
    gap = borrowing.Gap(
        np.array([0]), np.arange(3, 6), guess[None], np.full((1, 3), 0.2), np.eye(3)
    )
    for far in [2, 0, 0], [np.nan] * 3:

        def loss(x, far=far):
            slack = np.linalg.norm(x - [[0, 0, 0], far], axis=1) - lengths
            return np.nansum(slack**2) / 1e-3 + np.sum((x - guess) ** 2) / 0.2**2

        found = bones.mended(np.r_[0, 0, 0, [np.nan] * 3, far][None], gap)
        np.testing.assert_allclose(found[0], minimize(loss, guess).x, atol=1e-3)


@pytest.mark.parametrize("prior", [Dynamics(2, "matern52", 0.5), Dynamics(3, RBF(2) + Linear())])
def test_dynamics_of_any_order_and_kernel_have_the_right_gradients(prior):
    check_prior(prior)
    rng, lengths = np.random.default_rng(0), np.array([4, 1, 7])
    X, new = rng.normal(size=(2, 12, 2))
    flow = prior.flow(prior.init(X, X, rng, lengths)[0], X, lengths)
    wanted = approx_fprime(new.ravel(), lambda x: flow.log_density(x.reshape(12, 2), lengths)[0])
    np.testing.assert_allclose(flow.log_density(new, lengths)[1].ravel(), wanted, 1e-4, 1e-3)
