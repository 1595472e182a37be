"""Naming the control that failed, at any rate; actuators that do not follow; streams that disagree."""

import numpy as np
import pytest
from scipy.linalg import block_diag

import loftline
from loftline.learn import tuning
from loftline.learn.faults.hypotheses import Question, explain
from tests.learn.plant import errors, fly, learnt, multisines, new_model

ONSET = 20.0


def failing(*gains):
    return lambda t: gains if t >= ONSET else (1, 1)


@pytest.mark.parametrize("rate", [20, 100, 1000])
@pytest.mark.parametrize(("gains", "control"), [((-1, 1), "da"), ((0.4, 1), "da"), ((1, 0), "dr")])
def test_one_event_names_the_control_and_its_gain(rate, gains, control):
    model = learnt(fly(rate, seconds=26, rate=rate, gust=0.1, gains=failing(*gains)))
    (event,), gain = model.events, min(gains)
    assert (event.control, event.kind) == (control, "sudden") and ONSET <= event.t <= ONSET + max(0.6, 25 / rate)
    assert event.gain == pytest.approx(gain, abs=0.1)
    health = model.health.controls[control]
    assert abs(health.gain.value - gain) < 3 * health.gain.std < 1
    assert np.abs(errors(model, gains)).max() < 0.1


@pytest.mark.parametrize("cutoff", [2, 4, 20])
def test_a_fault_is_found_whatever_the_cut_off(cutoff):
    (event,) = learnt(fly(0, seconds=24, gust=0.3, gains=failing(0.4, 1)), cutoff_hz=cutoff).events
    assert event.control == "da" and ONSET <= event.t < ONSET + 0.6


@pytest.mark.parametrize("seed", range(3))
def test_a_control_that_fades_out_is_never_served_as_reversed(seed):
    flight = fly(seed, seconds=23, gust=0.3, gains=lambda t: (np.exp(-max(t - ONSET, 0) / 0.1), 1))
    model = new_model(gain_limits=[0, 1.5])
    for rows in np.split(np.arange(len(flight.t)), 1150):
        model.learn(flight.x[rows], flight.y[rows], flight.t[rows])
        assert flight.t[rows[0]] < ONSET or errors(model, (0, 1))[1] >= -0.02
    (event,) = model.events
    assert event.control == "da" and event.gain == pytest.approx(0, abs=0.15)


def test_the_explanation_is_the_posterior_of_a_gain_that_the_outputs_share():
    rng = np.random.default_rng(0)
    rows = np.concatenate([np.ones((2, 300, 1)), rng.normal(size=(2, 300, 4))], axis=2)  # 1, two inputs, two effects
    residuals = -0.7 * rows[:, :, 4] + 0.9 * rng.normal(size=(2, 300))
    both = np.concatenate([rows, residuals[:, :, None]], axis=2)
    limits = np.array([[-9.0] * 2, [9.0] * 2])
    found = explain(Question(both.mT @ both, np.full(2, 300.0), np.ones((2, 3)), limits, np.array([1, 2])))
    prior = (tuning.GAIN_TAIL * tuning.GAIN_DEVIATION) ** 2 + tuning.GAINS_APART[0][0] ** 2 * np.eye(2)
    design = block_diag(*rows[:, :, 4:])
    expected = np.linalg.solve(design.T @ design + np.linalg.inv(prior), design.T @ residuals.ravel())
    assert found.controls == (1,) and found.certainty > 0.9
    np.testing.assert_allclose(found.mean[:, 4], expected, atol=1e-6)


def servo(seed, fault, seconds=30):
    """A command, and a measured position with a lag, a rate limit and noise, which has a fault from 20 s to 25 s."""
    rng, t = np.random.default_rng(seed), np.arange(100 * seconds) / 100
    command, position, now = 0.2 * multisines(rng, t / 2)[:, 0], np.zeros(len(t)), 0.0
    for row, wanted in enumerate(command):
        healthy = np.clip(0.25 * (wanted - now), -0.04, 0.04)
        position[row] = now = now + (fault(healthy, now) if ONSET <= t[row] < ONSET + 5 else healthy)
    inputs = {"de": {"range": [-1, 1], "control": True, "command": "wanted"}, "wanted": {"range": [-1, 1]}}
    x = np.c_[position + 0.002 * rng.normal(size=len(t)), command]
    return (
        loftline.Model({"inputs": inputs, "outputs": {"m": "de"}}),
        x,
        3 * position + 0.02 * rng.normal(size=len(t)),
        t,
    )


SERVO_FAULTS = {
    "jammed": lambda move, position: 0.0,
    "slowed": lambda move, position: np.clip(move, -0.003, 0.003),
    "floating": lambda move, position: 0.05 * (0.8 - position),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", SERVO_FAULTS)
def test_an_actuator_that_does_not_follow_is_unavailable_until_it_does(seed, kind):
    model, x, y, t = servo(seed, SERVO_FAULTS[kind], seconds=35)
    model.learn(x[:2200], y[:2200], t[:2200])
    (event,) = model.events
    assert (event.kind, event.control) == (kind, "de") and ONSET <= event.t < ONSET + 1
    assert model.assess(x[0]).unavailable == (0,) and not model.health.controls["de"].available
    model.learn(x[2200:], y[2200:], t[2200:])
    assert [event.kind for event in model.events] == [kind, "recovered"]
    assert model.assess(x[0]).unavailable == ()
    assert model.evaluate(x[0]).jacobian[0, 0] == pytest.approx(3, rel=0.03)


def test_a_healthy_actuator_raises_nothing():
    model, x, y, t = servo(5, lambda move, position: move, seconds=300)
    model.learn(x, y, t)
    assert not model.events


def test_a_stream_with_a_reversed_sign_contradicts_the_others_and_is_not_believed():
    model, right, wrong = new_model(), fly(0), fly(1)
    for rows in np.split(np.arange(4000), 800):
        model.learn(right.x[rows], right.y[rows], right.t[rows], stream="right")
        if rows[0] >= 2000:
            model.learn(wrong.x[rows] * [1, -1, 1], wrong.y[rows], wrong.t[rows], stream="wrong")
    assert "contradiction" in [event.kind for event in model.events]
    assert abs(errors(model)[1]) < 0.15 or not model.assess(np.zeros(3)).identified[0, 1]
