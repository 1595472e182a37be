"""What the first samples of a model or of a fault must not do, and what they must."""

import numpy as np
import pytest
from scipy.signal import lfilter

import loftline
from tests.learn.plant import deviations, fly, learnt, new_model

seeds = pytest.mark.parametrize("seed", range(3))
ROLL = {
    "inputs": {"p": {"range": [-2, 2]}, "aileron": {"range": [-0.5, 0.5], "control": True}},
    "outputs": {"p_dot": "s(p) + aileron"},
}


@seeds
def test_a_loop_that_waits_for_identified_recovers_though_its_surface_runs_onto_the_stop(seed):
    model, rng, p, aileron, effectiveness = loftline.Model(ROLL), np.random.default_rng(seed), 0.0, 0.0, 5.0
    for t in np.arange(1300) / 100:
        p_dot = -2 * p - p**3 + (12 if t < 10 else -12) * aileron
        model.learn([p, aileron], [measured := p_dot + rng.normal(0, 0.02)], t)
        if model.assess([p, aileron]).identified[0, 1]:
            effectiveness = model.evaluate([p, aileron]).jacobian[0, 1]
        p += p_dot / 100
        aileron += 0.3 * (5 * (0.5 * np.sin(t) - p) - measured) / effectiveness + rng.normal(0, 0.01)
        aileron = min(max(aileron, -0.5), 0.5)
    assert effectiveness == pytest.approx(-12, rel=0.05) and abs(p - 0.5 * np.sin(t)) < 0.15


@seeds
def test_a_reversed_control_that_moves_at_random_is_no_louder_noise(seed):
    rng, model = np.random.default_rng(seed), loftline.Model(ROLL)
    x = rng.uniform(-0.5, 0.5, (620, 2))
    model.learn(x, np.where(np.arange(620) < 600, 12, -12) * x[:, 1] + rng.normal(0, 0.02, 620))
    (event,) = model.events
    assert event.control == "aileron" and model.evaluate([0, 0]).jacobian[0, 1] == pytest.approx(-12, rel=0.05)


@seeds
def test_a_start_with_no_noise_does_not_freeze_the_noise_model(seed):
    flight = fly(seed, seconds=30, noise=0, feedback=0)
    noise = 2 * np.diff(np.random.default_rng(seed).normal(size=len(flight.t) + 1))  # as of a differentiated gyro
    x, y = flight.x.copy(), flight.y + noise
    x[:3], y[:3] = x[3], y[3] * (1 + 1e-15 * np.arange(3))
    assert deviations(learnt(flight._replace(x=x, y=y)))[1] < 1.5 * deviations(learnt(flight._replace(y=y)))[1]
    assert deviations(learnt(flight._replace(x=x, y=y)))[1] < 0.1


@seeds
def test_a_control_that_has_hardly_moved_takes_the_skew_of_the_others(seed):
    flight, model = fly(seed, feedback=0, noise=0.3), new_model()
    x = np.c_[flight.x[:, :2], 0.03 * flight.x[:, 2]]
    y = flight.y - 0.97 * 8 * flight.x[:, 2]
    model.learn(np.c_[x[:, 0], np.roll(x[:, 1:], -4, axis=0)][:-5], y[:-5], flight.t[:-5])
    assert model.health.timing["dr"].delay.value == pytest.approx(0.04, abs=0.008)


@seeds
def test_fit_finds_a_rotors_effect_though_its_acceleration_torque_hides_its_lag(seed):
    rng, t, kept = np.random.default_rng(seed), np.arange(6000) / 500, np.exp(-1 / 35)
    command = 0.2 * rng.choice([-1.0, 1.0], 40).repeat(150)
    speed = lfilter([1 - kept], [1, -kept], command)
    rate = np.cumsum(8 * speed + np.gradient(speed, t)) / 500 + 0.005 * rng.normal(size=len(t))
    rotor = {"range": [0, 1], "control": True, "neutral": 0, "lag": "auto"}
    outputs = {"r": {"formula": "m", "differentiate": True}}
    model = loftline.Model({"conditioning": {"cutoff_hz": 15}, "inputs": {"m": rotor}, "outputs": outputs})
    model.fit(0.5 + command[:, None], rate[:, None], t)
    assert model.evaluate([0.5]).jacobian[0, 0] == pytest.approx(8, rel=0.1)
