"""Planted lags are found."""

import numpy as np
import pytest
from scipy.signal import lfilter

from loftline import InputError, read_spec
from loftline.logs import misfit
from loftline.logs.lag import derivative_std, find_lags
from tests.logs.flights import doublets, lagged

STEP = 0.01
SPEC = read_spec(
    {
        "inputs": {name: {"range": [-2, 2], "lag": "auto"} for name in ("de", "throttle")},
        "outputs": {"q": "s(de) + throttle"},
        "conditioning": {"cutoff_hz": 15},
    }
)


def flight(lags, rows=4000, gains=(2, 1)):
    random = np.random.default_rng(1)
    commands = np.repeat(random.uniform(-1, 1, (rows // 20, 2)), 20, axis=0)
    de, throttle = (lagged(column, lag, STEP) for lag, column in zip(lags, commands.T, strict=True))
    y = gains[0] * (de + 0.3 * de**3) + gains[1] * throttle + 0.1 * random.normal(size=rows)
    return commands, y[:, None], STEP * np.arange(rows)


@pytest.mark.parametrize("lags", [(0.06, 0.06), (0.03, 0.4), (0.0, 0.1)])
def test_each_input_gets_its_lag(lags):
    found = find_lags(SPEC, *flight(lags))
    assert [lag.seconds for lag in found] == pytest.approx(lags, rel=0.1, abs=0.004)
    assert all(lag.clear and not lag.delay for lag in found)


def test_a_command_logged_before_it_acts_gets_a_delay_and_not_a_longer_lag():
    x, y, t = flight((0.06, 0.06))
    found = find_lags(SPEC, x[2:], y[:-2], t[2:])
    np.testing.assert_allclose([(lag.seconds, lag.delay) for lag in found], [(0.06, 0.02)] * 2, rtol=0.1)


def test_a_tumble_and_a_second_flight_do_not_move_the_lag():
    x, y, t = flight((0.06, 0.06))
    y[-150:, 0] += 30 * np.sin(20 * t[-150:])
    assert [lag.seconds for lag in find_lags(SPEC, x, y, t % 20)] == pytest.approx([0.06, 0.06], rel=0.1)


def test_a_long_log_is_searched_where_the_controls_move(monkeypatch):
    monkeypatch.setattr(misfit, "STRETCH_ROWS", 1000)
    x, y, _ = flight((0.06, 0.06))
    x, y = np.pad(x, ((40_000, 0), (0, 0))), np.pad(y, ((40_000, 0), (0, 0)))
    found = find_lags(SPEC, x, y, STEP * np.arange(len(x)))
    assert [lag.seconds for lag in found] == pytest.approx([0.06, 0.06], rel=0.1)


def test_a_lag_that_the_log_cannot_show_is_not_called_clear():
    assert not any(lag.clear for lag in find_lags(SPEC, *flight((0.06, 0.06), gains=(0, 0))))


def test_too_short_a_log_is_refused():
    with pytest.raises(InputError, match="too few"):
        find_lags(SPEC, *flight((0.06, 0.06), rows=40))


@pytest.mark.parametrize(("noise", "gust", "tolerance"), [(0.02, 0, 0.1), (0.05, 0, 0.25), (0.01, 0.5, 0.35)])
def test_feedback_does_not_pass_for_the_actuator_and_the_standard_deviation_covers_what_is_left(noise, gust, tolerance):
    t, commands, gyros = doublets(7, noise, gust)
    inputs = {name: {"range": [-1, 1], "lag": "auto"} for name in ("da", "de")} | {n: {"range": [-1, 1]} for n in "pq"}
    outputs = {f"{rate}_dot": {"formula": f"da + de + {rate}", "differentiate": True} for rate in "pq"}
    spec = read_spec({"inputs": inputs, "outputs": outputs, "conditioning": {"cutoff_hz": 10}})
    found = find_lags(spec, np.c_[commands[:, :2], gyros[:, :2]], gyros[:, :2].copy(), t)
    for lag in found:
        assert lag.seconds + lag.delay == pytest.approx(0.06, rel=tolerance)
        assert abs(lag.seconds - 0.06) < 2 * lag.std
    assert derivative_std(found)[0, 0] > 0


def test_an_output_that_answers_at_once_does_not_set_the_lag_of_the_others():
    """As yaw feels the torque that speeds a rotor up."""
    x, y, t = flight((0.06, 0.06))
    outputs = np.column_stack([y, flight((0.06, 0.06), gains=(1, -2))[1], flight((0, 0))[1]])
    spec = read_spec(SPEC.to_mapping() | {"outputs": dict.fromkeys("pqr", "s(de) + throttle")})
    assert [lag.seconds for lag in find_lags(spec, x, outputs, t)] == pytest.approx([0.06, 0.06], rel=0.1)


def test_an_input_that_no_formula_names_gets_no_lag():
    spec = read_spec(
        {"inputs": {"de": {"range": [-2, 2]}, "spare": {"range": [-2, 2], "lag": "auto"}}, "outputs": {"q": "de"}}
    )
    assert [(lag.seconds, lag.clear) for lag in find_lags(spec, *flight((0.06, 0.06)))] == [(0, False)]


def test_outputs_that_were_not_measured_in_some_rows_do_not_hide_the_lag():
    x, y, t = flight((0.06, 0.06))
    y[500:520] = y[2000] = np.nan
    assert [lag.seconds for lag in find_lags(SPEC, x, y, t)] == pytest.approx([0.06, 0.06], rel=0.1)


@pytest.mark.parametrize(("lag", "torque"), [(0.07, 1), (0.07, 0.3), (0.07, 0), (0, 0.3), (0, 0)])
def test_a_rotors_lag_is_told_from_its_acceleration_torque(lag, torque):
    random, t = np.random.default_rng(0), np.arange(6000) / 500
    command = lfilter([0.1], [1, -0.9], 0.2 * random.choice([-1.0, 1.0], 120).repeat(50))
    speed = lagged(command, lag, t[1])
    y = 8 * speed + torque * np.gradient(speed, t) + 0.1 * random.normal(size=len(t))
    rotor = {"range": [0, 1], "control": True, "neutral": 0, "lag": "auto"}
    spec = read_spec({"conditioning": {"cutoff_hz": 15}, "inputs": {"m": rotor}, "outputs": {"r_dot": "m"}})
    (found,) = find_lags(spec, 0.5 + command[:, None], y[:, None], t)
    assert found.seconds == pytest.approx(lag, abs=0.005)
