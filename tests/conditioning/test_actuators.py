"""Rate limits, and lags that are left to be found."""

import numpy as np
import pytest

import loftline
from loftline.conditioning import Actuators, Conditioner
from tests.conditioning.rolls import error, flight, learnt, spec


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("more", [{}, {"lag": 0.04}, {"lag": 0.04, "limits": [-0.3, 0.6]}])
def test_a_rate_limit_is_exact_for_any_step(seed, more):
    rng, servo = np.random.default_rng(seed), loftline.read_spec(spec(None, rate_limit=4.0, **more))
    ticks, fine = rng.integers(2500, 10_000, 60), 1e-5
    t, commands = np.cumsum(ticks) * fine, rng.uniform(-1, 1, 60) * rng.choice([0.1, 1], 60)
    wanted = commands.clip(*more.get("limits", (-1, 1))).tolist()
    share, now, area, truth = fine / more.get("lag", fine), wanted[0], 0.0, [(wanted[0], 0.0)]
    for count, command in zip(ticks[1:], wanted[1:], strict=True):
        for _ in range(count):
            now += min(max(share * (command - now), -4 * fine), 4 * fine)
            area += now * fine
        truth.append((now, area))
    positions, areas = np.transpose(truth)
    x = np.c_[0 * t, commands]
    np.testing.assert_allclose(Actuators(servo).advance(x, t)[:, 1], positions, atol=2e-4)
    x, y, _ = Conditioner(servo).process(x, areas[:, None], t)
    np.testing.assert_allclose(x[-20:, 1], y[-20:, 0], atol=2e-3)


def test_a_dead_time_shifts_a_slewing_actuator():
    t = np.arange(100) / 100
    servo = Actuators(loftline.read_spec(spec(rate_limit=2.0, delay=0.05)))
    np.testing.assert_allclose(servo.advance(np.c_[t, t > 0.2], t)[:, 1], (2 * (t - 0.25)).clip(0, 1), atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("lag", [0.0, 0.04])
def test_a_slewing_servo_is_learnt(seed, lag):
    model = learnt(spec(lag=lag, rate_limit=2.5), *flight(seed, lag=lag, rate_limit=2.5, size=0.5, steps=True))
    assert error(model) < 0.02
    assert not model.events


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("limit", [{}, {"rate_limit": 4.0}])
def test_fit_finds_a_lag_behind_a_cut_off(seed, limit):
    model = loftline.Model(spec(lag="auto", **limit))
    model.fit(*flight(seed, lag=0.06, size=0.3, steps=True, **limit))
    assert model.spec.inputs[1].lag == pytest.approx(0.06, rel=0.1)
    assert error(model) < 0.03


@pytest.mark.parametrize("rate_limit", [0, -1, float("inf"), "fast"])
def test_a_rate_limit_is_a_positive_number(rate_limit):
    with pytest.raises(loftline.SpecError, match=r"'da'.*rate_limit"):
        loftline.read_spec(spec(rate_limit=rate_limit))
