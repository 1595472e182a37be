"""Faults seen through a low-pass, whose rise smears their first moments."""

import numpy as np
import pytest

import loftline


def filtered_step(rate, change):
    """The Jacobian served every 20 ms for a second after y = 2u + 0.5v changes."""
    spec = {
        "conditioning": {"cutoff_hz": 7},
        "inputs": {"u": {"range": [-1, 1], "control": True}, "v": {"range": [-1, 1]}},
        "outputs": {"y": "u + v"},
    }
    t = np.arange(11 * rate) / rate
    x = np.c_[0.5 + 0.3 * np.sin(5 * t), np.sin(3.1 * t)]
    y = x @ [2, 0.5] + np.random.default_rng(0).normal(0, 0.02, len(t)) + (t >= 10) * change(x[:, 0])
    model, slopes = loftline.Model(spec), []
    for rows in [np.arange(10 * rate), *np.split(np.arange(10 * rate, len(t)), 50)]:
        model.learn(x[rows], y[rows], t[rows])
        slopes.append(model.evaluate(x[0]).jacobian[0])
    return np.array(slopes[1:])


@pytest.mark.parametrize("rate", [50, 100, 1000])
def test_the_rise_of_the_low_pass_does_not_spoil_a_gain(rate):
    assert np.abs(filtered_step(rate, lambda u: -4 * u)[15:] - [-2, 0.5]).max() < 0.25  # the overshoot alone is 0.17


@pytest.mark.parametrize("rate", [50, 100, 1000])
def test_a_sudden_bias_passes_for_a_failed_control_only_until_that_moves(rate):
    assert np.abs(filtered_step(rate, lambda u: -1.0)[25:] - [2, 0.5]).max() < 0.15
