"""Splines far finer than their coarse level, flown along a track that keeps entering cells which it has never seen."""

import numpy as np
import pytest

import loftline
from tests.learn.systems import dense


def track(rank, pace, seed, rows=12_000):
    rng, t = np.random.default_rng(rank + 10 * seed), np.arange(rows)[:, None] / 100 * pace
    x = 0.5 + 0.25 * np.sin(t * rng.uniform(0.5, 3, rank)) + 0.25 * np.sin(t * rng.uniform(0.5, 3, rank) + 1)
    y = np.sin(3 * x).prod(axis=1, keepdims=True)
    return x, y, 0.03 * y.std() * rng.normal(size=y.shape)


@pytest.mark.parametrize(
    ("rank", "cells", "pace", "seed"), [(3, 20, 1, 0), (3, 20, 0.3, 1), (3, 8, 0.1, 2), (4, 6, 0.3, 0)]
)
def test_a_healthy_track_is_learnt_and_raises_no_alarm(rank, cells, pace, seed):
    x, y, noise = track(rank, pace, seed)
    model = loftline.Model(dense(rank, cells))
    model.learn(x, y + noise)
    assert model.events == ()
    assert np.sqrt(np.mean((model.evaluate(x).value - y) ** 2)) < 0.25 * y.std()
    assert np.abs(model.version.coefficients).max() < 30 * y.std()


def test_a_reversal_is_still_found_in_a_large_spline():
    x, y, noise = track(3, 1, 0)
    u = np.sin(np.arange(len(x)) / 9)[:, None]
    spec = dense(3, 8)
    spec["inputs"]["u"], spec["outputs"]["y"] = {"range": [-1, 1], "control": True}, "s(a, b, c) + u"
    model, gain = loftline.Model(spec), np.where(np.arange(len(x)) < 11_000, 0.3, -0.3)[:, None]
    model.learn(np.c_[x, u], y + gain * u + noise)
    assert [11_000 <= event.sample < 11_300 for event in model.events] == [True]
    assert model.evaluate(np.r_[x[-1], 0]).jacobian[0, 3] == pytest.approx(-0.3, rel=0.1)


def test_starting_again_after_an_early_spike_does_not_depend_on_the_calls():
    x, y, _ = track(4, 3, 0, rows=1000)
    y[3] += 1e4
    whole, split = loftline.Model(dense(4, 4)), loftline.Model(dense(4, 4))
    whole.learn(x, y)
    for rows in (slice(20), slice(20, None)):
        split.learn(x[rows], y[rows])
    np.testing.assert_allclose(whole.version.coefficients, split.version.coefficients, atol=1e-11)
