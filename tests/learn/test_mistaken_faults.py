"""What can pass for a fault, or hide one: a servo's top speed, noise that comes and goes, and uneven damage."""

import numpy as np
import pytest

import loftline
from tests.learn import systems
from tests.learn.plant import SLOPES, errors, fly, learnt, multisines, new_model

seeds = pytest.mark.parametrize("seed", range(3))


def servo_flight(seed, top_speed, gain=1.0, shake=0.04):
    """Commands, which include three large steps from 30 s, and the rolling that a servo with a lag of 30 ms gives."""
    rng, t = np.random.default_rng(seed), np.arange(4500) / 100
    commands = shake * multisines(rng, t)
    commands[:, 0] += 0.6 * (t > 30) * (t % 5 < 1)
    x, y, p, positions = np.c_[t, commands], np.zeros(len(t)), 0.0, np.zeros(2)
    for row, command in enumerate(commands):
        positions = positions + np.clip(-np.expm1(-1 / 3) * (command - positions), -top_speed / 100, top_speed / 100)
        x[row, 0], y[row] = p, SLOPES @ [p, positions[0] * (gain if t[row] >= 42 else 1), positions[1]]
        p += y[row] / 100
    return x, y + 0.1 * rng.normal(size=len(t)), t


@seeds
@pytest.mark.parametrize("shake", [0.04, 0.3], ids=["in three steps", "most of the time"])
def test_a_servo_at_a_rate_limit_that_is_not_declared_has_not_failed(seed, shake):
    model = new_model(lag=0.03)
    model.learn(*servo_flight(seed, top_speed=3.0, shake=shake))
    assert model.events == () and np.abs(errors(model)).max() < 0.05


@seeds
@pytest.mark.parametrize("top_speed", [3.0, np.inf])
def test_a_fault_is_still_found_after_such_steps(seed, top_speed):
    model = new_model(lag=0.03)
    model.learn(*servo_flight(seed, top_speed, gain=0.4))
    (event,) = model.events
    assert event.control == "da" and 42 <= event.t < 43


@seeds
def test_loud_noise_that_has_passed_hides_no_fault(seed):
    flight = fly(seed, seconds=62, noise=0, feedback=0, shake=0.03, gains=lambda t: (0.5 if t >= 60 else 1, 1))
    noise = np.where((flight.t > 20) & (flight.t < 40), 3.0, 0.1) * np.random.default_rng(seed).normal(size=6200)
    (event,) = learnt(flight._replace(y=flight.y + noise)).events
    assert event.control == "da" and 60 <= event.t < 61.5


@seeds
def test_a_gain_found_at_a_large_deflection_is_unidentified_at_neutral(seed):
    """The surface is blown back: it works as ever near neutral, and adds nothing beyond 0.1."""
    rng, t = np.random.default_rng(seed), np.arange(3600) / 100
    u = 0.08 * multisines(rng, t) + np.outer(0.7 * np.clip(t / 2 - 10, 0, 1), [1, 0])
    acting = np.where(t[:, None] < 30, u, u.clip([-0.1, -1], [0.1, 1]))
    model = new_model()
    model.learn(np.c_[0 * t, u], acting @ SLOPES[1:] + 0.1 * rng.normal(size=len(t)), t)
    assert model.events[0].control == "da"
    assert not model.assess([0, 0, 0]).identified[0, 1] and model.assess([0, 0, 0]).identified[0, 2]


@seeds
def test_a_gain_found_at_high_alpha_is_identified_at_low_alpha_once_flown_there(seed):
    model, x, low = systems.trained(seed=seed), systems.flight(seed + 1, 2000), [-0.7, 0, 0, 0.1]
    x[:, 0] = 0.1 * x[:, 0] + np.interp(np.arange(2000), [1000, 1300], [0.7, -0.7])
    y = systems.measured(x, (1, 0.4))
    model.learn(x[:1000], y[:1000])
    assert model.assess([0.7, 0, 0, 0.1]).identified[0, 3]
    assert not model.assess(low).identified[0, 3]  # no sample says yet that the loss is even
    model.learn(x[1000:], y[1000:])
    assert model.assess(low).identified[0, 3] and model.evaluate(low).jacobian[0, 3] == pytest.approx(0.6, rel=0.05)


def test_a_weak_control_that_answers_gusts_is_not_served_as_reversed():
    (event,) = learnt(fly(2, 46, shake=0.04, gust=1.0, feedback=0.6, gains=lambda t: (0.1 if t >= 40 else 1, 1))).events
    assert event.control == "da" and 0 <= event.gain < 0.3


def test_one_of_many_controls_is_named_though_the_others_dwarf_it():
    names, rng = [f"u{k}" for k in range(64)], np.random.default_rng(0)
    inputs = {name: {"range": [-1, 1], "control": True} for name in names}
    model = loftline.Model({"inputs": inputs, "outputs": {f"y{k}": " + ".join(names) for k in range(4)}})
    x, slopes = rng.uniform(-1, 1, (1500, 64)), rng.normal(size=(64, 4))
    acting = np.c_[np.where(np.arange(1500) < 1300, x[:, 0], -x[:, 0]), x[:, 1:]]
    model.learn(x, acting @ slopes + 0.1 * rng.normal(size=(1500, 4)))
    (event,) = model.events
    assert event.control == "u0" and event.gain == pytest.approx(-1, abs=0.1)


@pytest.mark.parametrize(("count", "noise"), [(16, 0.05), (12, 0.2)])
def test_more_controls_than_the_shortlist_can_weaken_together(count, noise):
    names, rng = [f"u{k}" for k in range(count)], np.random.default_rng(0)
    inputs = {name: {"range": [-1, 1], "control": True} for name in names}
    model = loftline.Model({"inputs": inputs, "outputs": {f"y{k}": " + ".join(names) for k in range(4)}})
    x, slopes = rng.uniform(-1, 1, (1400, count)), rng.normal(size=(count, 4))
    model.learn(x, np.where(np.arange(1400) < 1300, 1, 0.4)[:, None] * x @ slopes + noise * rng.normal(size=(1400, 4)))
    assert len(model.events) == 1
    assert model.evaluate(x[0]).jacobian == pytest.approx(0.4 * slopes.T, abs=0.1 + noise / 3)


@seeds
def test_outputs_that_share_their_noise_are_one_witness(seed):
    flight = fly(seed, 63, noise=1.0, gains=lambda t: (0.3 if t >= 60 else 1, 1))
    model = new_model(outputs="abcdefgh")
    model.learn(flight.x, np.outer(flight.y, np.arange(1, 9)), flight.t)
    assert [(event.control, 60 <= event.t < 61) for event in model.events] == [("da", True)]


def test_a_control_that_no_formula_names_never_fails():
    flight = fly(0, 120, gains=lambda t: (np.interp(t, [30, 120], [1, 0.85]), 1))
    model = new_model({"flap": {"range": [0, 1], "control": True}})
    model.learn(np.c_[flight.x, flight.t / 120], flight.y, flight.t)
    assert "flap" not in {event.control for event in model.events}
    assert abs(errors(model, (0.85, 1))[1]) < 0.06


@seeds
def test_once_a_surface_has_crept_the_others_are_identified_only_where_flown_since(seed):
    model, x, low = systems.trained(seed=seed), systems.flight(seed + 1, 5000), [-0.7, 0, 0.1, 0.1]
    x[:, 0] = 0.1 * x[:, 0] + np.interp(np.arange(5000), [4000, 4300], [0.7, -0.7])
    y = systems.measured(x, np.c_[np.ones(5000), np.interp(np.arange(5000), [0, 3000], [1, 0.5])])
    model.learn(x[:4000], y[:4000])
    assert "gradual" in [event.kind for event in model.events]
    assert model.assess([0.7, 0, 0.1, 0.1]).identified[0, 2] and not model.assess(low).identified[0, 2]
    model.learn(x[4000:], y[4000:])
    assert model.assess(low).identified[0, 2]


@pytest.mark.parametrize("seed", [0, 5, 6, 7])
def test_a_loss_that_swells_the_noise_as_it_creeps_in_is_followed_and_announced_as_a_gain(seed):
    model, x = systems.trained(seed=seed), systems.flight(seed + 1, 4500)
    x[:, 0] = 0.1 * x[:, 0] + 0.7
    model.learn(x, systems.measured(x, np.c_[np.ones(4500), np.interp(np.arange(4500), [0, 3000], [1, 0.5])]))
    assert model.evaluate(x[-1]).jacobian[0, 3] == pytest.approx(0.75, abs=0.1)
    assert model.health.controls["right"].gain.value == pytest.approx(0.5, abs=0.07)
    assert {(event.kind, event.control) for event in model.events} == {("gradual", "right")}
