"""Skews, lags and rate terms are learnt in flight, and reported."""

import numpy as np
import pytest
from scipy.signal import lsim

import loftline
from benchmarks import random_flights
from tests.conditioning import rolls
from tests.learn.plant import deviations, errors, fly, learnt, multisines, new_model

seeds = pytest.mark.parametrize("seed", range(3))


@pytest.mark.parametrize("method", ["learn", "fit"])
@pytest.mark.parametrize("rows", [-3, 0, 4])
def test_a_skew_between_the_controls_sensors_and_the_rest_is_found(method, rows):
    flight, model = fly(0), new_model()
    x = np.c_[flight.x[:, 0], np.roll(flight.x[:, 1:], -rows, axis=0)]
    getattr(model, method)(x[5:-5], flight.y[5:-5], flight.t[5:-5])
    assert np.abs(errors(model)).max() < 0.03
    for timing in model.health.timing.values():
        assert timing.delay.value == pytest.approx(rows / 100, abs=0.004)
        assert 0 < timing.delay.std < 0.01


@seeds
@pytest.mark.parametrize(("declared", "true"), [("auto", 0.02), ("auto", 0.1), (0.05, 0.09)])
def test_a_lag_is_learnt_from_commands(seed, declared, true):
    flight = fly(seed, lag=true)
    model = learnt(flight._replace(x=np.c_[flight.x[:, 0], flight.commands]), lag=declared, cutoff_hz=10)
    assert np.abs(errors(model)).max() < 0.06
    assert model.health.timing["da"].lag.value == pytest.approx(true, abs=0.008)
    assert not model.events


def test_positions_follow_the_lag_that_was_learnt():
    flight = fly(0, lag=0.1)
    x = np.c_[flight.x[:, 0], flight.commands]
    model = learnt(flight._replace(x=x), lag="auto")
    assert np.std((model.positions(x, flight.t) - flight.x)[100:, 1]) < 0.06 * flight.x[:, 1].std()


@seeds
def test_the_actuators_pole_is_not_swapped_with_the_airframes(seed):
    model = rolls.learnt(rolls.spec(lag="auto"), *rolls.flight(seed, seconds=40, lag=0.12, steps=True))
    assert rolls.error(model) < 0.1


def test_a_rotors_acceleration_torque_is_a_rate_term_and_no_skew():
    rng, t = np.random.default_rng(0), np.arange(10_000) / 500
    speeds = 0.5 + 0.1 * multisines(rng, 2 * t)
    y = np.c_[speeds @ [200, -200], speeds @ [20, -20] + np.gradient(speeds, t, axis=0) @ [2, -2]]
    rotor = {"range": [0, 1], "control": True, "neutral": 0}
    model = loftline.Model({"inputs": {"m1": rotor, "m2": rotor}, "outputs": {"roll": "m1 + m2", "yaw": "m1 + m2"}})
    model.learn(speeds, y + 0.3 * rng.normal(size=y.shape), t)
    assert model.evaluate([0.5, 0.5]).jacobian == pytest.approx(np.array([[200, -200], [20, -20]]), rel=0.03)
    assert model.health.timing["m2"].rate_terms["yaw"].value == pytest.approx(-2, rel=0.05)
    assert abs(model.health.timing["m2"].delay.value) < 0.002


@pytest.mark.parametrize("seed", [1048, 1069])
def test_an_unknown_lag_far_below_the_airframes_is_not_swapped_with_it(seed):
    """Lags of 3 and 5 ms. Swapped, each effect comes out several times too large."""
    case, _, (true, served, _, identified) = random_flights.answers(seed)
    off = np.abs(served / np.where(true, true, 1) - 1)[-1, :, -case.axes :].diagonal()
    assert case.lag < 0.006 and off.max() < 0.15 and identified[-1].any()


def test_a_lag_too_short_to_divide_by_acts_as_none():
    assert np.abs(errors(learnt(fly(0, seconds=10), lag=5e-324))).max() < 0.05


@pytest.mark.parametrize("seed", [0, 4, 7, 8])
def test_a_slope_that_gusts_lower_by_way_of_a_commands_lag_is_not_identified(seed):
    flight = fly(seed, seconds=120, gust=0.6, feedback=0.4, lag=0.05)
    model = new_model({name: {"range": [-1, 1], "instrument": True} for name in ("shake_da", "shake_dr")}, lag=0.03)
    model.learn(np.c_[flight.x[:, 0], flight.commands, flight.shakes], flight.y, flight.t)
    assert abs(errors(model)[1]) < 0.25 or not model.assess(np.zeros(5)).identified[0, 1]
    assert abs(errors(model)[1]) < 3 * deviations(model)[1]


def test_a_lag_that_clean_flight_has_shown_leaves_no_doubt():
    flight, model = fly(0, noise=0.02, lag=0.06), new_model(lag=0.02)
    model.learn(np.c_[flight.x[:, 0], flight.commands], flight.y, flight.t)
    assert (np.abs(errors(model)) < 2 * deviations(model)).all() and deviations(model)[1] < 0.04


def short_period(method, late_rows, every=1, formula="alpha + q + de", polish=True):
    """Learnt from alpha' = q - alpha and q' = -20 alpha - 2 q + 15 de, with a vane that is so many rows late."""
    rng, t, slopes = np.random.default_rng(0), np.arange(4000) / 100, np.array([-20.0, -2, 15])
    de, gust = 0.1 * multisines(rng, t).T
    dynamics = [[-1, 1], slopes[:2]], [[0, 1], [slopes[2], 0]], np.eye(2), np.zeros((2, 2))
    x = np.c_[lsim(dynamics, np.c_[de, 0.3 * gust], t)[1], de]
    y = x @ slopes + 0.05 * rng.normal(size=len(t))
    x[:, 0], y[np.arange(len(y)) % every > 0] = np.roll(x[:, 0], late_rows), np.nan
    inputs = {"alpha": {"range": [-0.5, 0.5]}, "q": {"range": [-2, 2]}, "de": {"range": [-1, 1], "control": True}}
    model = loftline.Model({"inputs": inputs, "outputs": {"q_dot": formula}, "learning": {"polish": polish}})
    getattr(model, method)(x[10:], y[10:], t[10:])
    return model.evaluate(x[0]).jacobian[0] - slopes, model.assess(x[0])


@pytest.mark.parametrize(("method", "every"), [("learn", 1), ("fit", 1), ("learn", 10)])
def test_a_late_vane_passes_for_damping_and_the_deviation_says_by_how_much(method, every):
    error, assessment = short_period(method, 4, every)
    assert error[1] == pytest.approx(-20 * 0.04, rel=0.2)  # the stiffness times the skew
    assert assessment.jacobian_std[0, 1] == pytest.approx(abs(error[1]), rel=0.25)
    assert assessment.identified[0].tolist() == [True, False, True]


@pytest.mark.parametrize("method", ["learn", "fit"])
@pytest.mark.parametrize("polish", [True, False])
def test_the_doubt_about_a_vane_leaves_a_splines_control_identified(method, polish):
    error, assessment = short_period(method, 0, formula="s(alpha) + q + de", polish=polish)
    assert assessment.identified[0, 2] and abs(error[2]) < 2 * assessment.jacobian_std[0, 2] < 1.5
