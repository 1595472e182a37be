"""The noise model, instruments and missing measurements."""

import numpy as np
import pytest
from scipy.signal import lfilter

import loftline
from loftline.learn.noise.whitening import responses
from tests.learn.plant import SLOPES, deviations, errors, fly, learnt, new_model
from tests.learn.reference import parts_of

seeds = pytest.mark.parametrize("seed", range(3))
SHAKES = {name: {"range": [-1, 1], "instrument": True} for name in ("shake_da", "shake_dr")}


def least_squares_errors(x, y):
    return np.linalg.lstsq(np.c_[x, np.ones(len(x))], y)[0][:3] / SLOPES - 1


@pytest.mark.parametrize("pole", [0.0, 0.6, 0.9])
def test_the_filter_that_it_finds_is_the_inverse_of_the_noises_own(pole):
    flight = fly(0, seconds=120, noise=0, feedback=0)
    noise = 0.1 * lfilter([1], [1, -pole], np.random.default_rng(0).normal(size=len(flight.t)))
    whitening = parts_of(learnt(flight._replace(y=flight.y + noise))).work.whitening
    found = 1 - responses(whitening.poles)[:, :-1] @ whitening.coefficients[0]
    exact = 1 - pole * responses(whitening.poles)[:, 0]
    assert np.abs(found / exact)[16:] == pytest.approx(1, rel=0.3)


def test_slow_noise_costs_far_less_than_it_costs_least_squares():
    ours, plain = [], []
    for seed in range(6):
        flight = fly(seed, noise=0.02, feedback=0)
        y = flight.y + 0.03 * np.random.default_rng(seed).normal(size=len(flight.t)).cumsum()
        ours.append(errors(learnt(flight._replace(y=y))))
        plain.append(least_squares_errors(flight.x, y))
    assert np.linalg.norm(ours) < 0.6 * np.linalg.norm(plain)


@seeds
def test_a_slope_that_feedback_in_gusts_has_biased_is_not_identified(seed):
    flight = fly(seed, seconds=120, shake=0.02, gust=1.0, feedback=0.4)
    model = learnt(flight)
    assert abs(least_squares_errors(flight.x, flight.y)[1]) > 0.2
    assert (np.abs(errors(model)) < 4 * deviations(model)).all()
    assert (np.abs(errors(model))[model.assess(np.zeros(3)).identified[0]] < 0.25).all()
    assert not model.events


@seeds
def test_motion_that_a_spline_imitates_does_not_hide_that_bias(seed):
    """The aileron also follows a schedule, which trims away just what the scheduling state does."""
    flight, surface = fly(seed, seconds=120, shake=0.02, gust=1.0, feedback=0.4), {"range": [-2, 2], "control": True}
    inputs = {"p": {"range": [-5, 5]}, "da": surface, "dr": surface, "a": {"range": [-1, 1], "cells": 1}}
    model, a = loftline.Model({"inputs": inputs, "outputs": {"p_dot": "p + da + dr + s(a)"}}), np.sin(5 * flight.t)
    model.learn(np.c_[flight.x + np.outer(a**2 - 0.5, [0, 2, 0]), a], flight.y, flight.t)
    assert abs(errors(model)[1]) < 0.25 or not model.assess(np.zeros(4)).identified[0, 1]


def test_instruments_remove_most_of_that_bias():
    found = []
    for seed in range(4):
        flight, model = fly(seed, seconds=120, shake=0.04, gust=1.0, feedback=0.4), new_model(SHAKES)
        model.learn(np.c_[flight.x, flight.shakes], flight.y, flight.t)
        found.append([errors(model)[1], errors(learnt(flight))[1], least_squares_errors(flight.x, flight.y)[1]])
    with_them, without, plain = np.abs(np.mean(found, axis=0))
    assert with_them < 0.5 * plain and with_them < without


@pytest.mark.parametrize("seed", range(8))
def test_the_deviation_covers_a_commands_lag_that_feedback_has_shortened(seed):
    """On some seeds all of the lag passes for delay, which takes a third off the slope."""
    flight, model = fly(seed, seconds=120, gust=1.0, feedback=0.4, lag=0.05), new_model(SHAKES, lag=0.05)
    model.learn(np.c_[flight.x[:, 0], flight.commands, flight.shakes], flight.y, flight.t)
    assert abs(errors(model)[1]) < 4 * deviations(model)[1]
    assert abs(errors(model)[1]) < 0.25 or not model.assess(np.zeros(5)).identified[0, 1]


@seeds
def test_noise_on_a_state_does_not_shrink_its_slope(seed):
    flight = fly(seed, seconds=120, feedback=0)
    x = flight.x + [0.08, 0, 0] * np.random.default_rng(seed).normal(size=flight.x.shape)
    assert abs(errors(learnt(flight._replace(x=x)))[0]) < 0.5 * abs(least_squares_errors(x, flight.y)[0])


@pytest.mark.parametrize("method", ["learn", "fit"])
def test_an_output_that_is_missing_costs_the_other_nothing(method):
    flight, model = fly(0), new_model(outputs=("whole", "patchy"))
    patchy = np.where((flight.t % 10 < 4) | (np.arange(len(flight.t)) % 7 == 0), np.nan, 2 * flight.y)
    getattr(model, method)(flight.x, np.c_[flight.y, patchy], flight.t)
    assert model.evaluate(np.zeros(3)).jacobian == pytest.approx(np.outer([1, 2], SLOPES), rel=0.03)
    assert not model.events
