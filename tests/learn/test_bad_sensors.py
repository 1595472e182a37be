"""Sensors that stop measuring, and senders that come and go, leave no lasting mark."""

import numpy as np
import pytest

from tests.learn.systems import ENVELOPE, NOISE, control_error, flight, measured, new_model, trained, truth

SPOILS = {"no data": lambda y: np.full_like(y, -9999), "zero": np.zeros_like, "stuck": lambda y: y[[0] * len(y)]}


@pytest.mark.parametrize("rows", [40, 300, 3000])
@pytest.mark.parametrize("spoil", SPOILS)
@pytest.mark.parametrize("seed", range(3))
def test_a_sensor_that_holds_one_value_is_no_change_and_hides_none(seed, spoil, rows):
    model, x = trained(seed=seed, rows=4000), flight(seed + 10, rows + 700)
    y = measured(x, seed=seed)
    y[100 : 100 + rows] = SPOILS[spoil](y[100 : 100 + rows])
    model.learn(x[:-200], y[:-200])
    assert model.events == () and control_error(model) < 0.01
    model.learn(x[-200:], measured(x[-200:], (-1, 1)))
    assert len(model.events) == 1 and control_error(model, (-1, 1)) < 0.06


@pytest.mark.parametrize("rows", [3, 10, 15])
def test_a_no_data_value_in_the_first_rows_sets_no_scale(rows):
    model, x = new_model(), flight(0, 3000)
    y = measured(x)
    y[:rows] = 32767
    model.learn(x, y)
    assert model.events == () and control_error(model) < 0.02


@pytest.mark.parametrize("quantum", [0.05, 0.2])
def test_a_coarsely_rounded_sensor_is_still_learnt_from(quantum):
    model, x = new_model(), flight(0, 8000)
    model.learn(x, np.round(measured(x, noise=0.01) / quantum) * quantum)
    assert control_error(model) < 0.02


def test_an_exact_zero_without_noise_is_a_dead_control():
    u = np.sin(np.arange(1500) / 9)
    model = new_model(spec={"inputs": {"u": {"range": [-1, 1], "control": True}}, "outputs": {"y": "u"}})
    model.learn(u, 2 * u * (np.arange(len(u)) < 1200))
    assert len(model.events) == 1 and abs(model.evaluate([0.0]).jacobian.item()) < 0.02


@pytest.mark.parametrize("seed", range(3))
def test_a_sender_that_keeps_reconnecting_in_cruise_teaches_nothing(seed):
    model, rng = trained(seed=seed, rows=3000), np.random.default_rng(seed)
    before = model.evaluate(ENVELOPE).jacobian
    for connection in range(60):
        noise = rng.normal(size=(400, 1))
        x = [0.2, 0, 0.1, -0.1] + 0.005 * noise * [0, 0, 1, 1]
        model.learn(x, truth(x) - NOISE * noise, stream=str(connection))
    assert np.abs(model.evaluate(ENVELOPE).jacobian - before)[:, 0, 2:].max() < 0.04
    assert model.events == ()
