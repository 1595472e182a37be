"""Awkward flights of a small system: steps, trims, weak controls, noisy sensors and poor priors."""

import numpy as np
import pytest

import loftline
from tests.learn.one_surface import POINTS, flight, gain_error, measure, new_model


def assert_right_or_unidentified(model, gain):
    wrong = (gain_error(model, gain) > 0.15) & model.assess(POINTS).identified[:, 0, 1]
    assert not wrong.any(), (gain_error(model, gain).round(2), model.events)


@pytest.mark.parametrize(
    ("kind", "size", "gain"),
    [("sines", 0.03, -1), ("random", 0.03, -1), ("sines", 0.05, 0), ("sines", 0.1, 0.3)],
)
def test_a_fault_far_above_the_noise_is_found_though_another_input_dominates_the_output(kind, size, gain):
    x, t = flight(kind, 70, size=size)
    model = new_model()
    model.learn(x, measure(x, np.where(t < 60, 1, gain), noise=0.005), t)
    assert_right_or_unidentified(model, gain)


@pytest.mark.parametrize("gain", [0.7, 1.3])
def test_a_gain_change_of_30_percent_is_followed_within_30_seconds(gain):
    x, t = flight("sines", 130, size=0.15)
    model = new_model()
    model.learn(x, measure(x, np.where(t < 100, 1, gain), noise=0.01), t)
    assert_right_or_unidentified(model, gain)


@pytest.mark.parametrize(
    ("kind", "rate", "polish"), [("doublets", 100, True), ("doublets", 500, True), ("square", 100, False)]
)
def test_a_controls_first_step_is_no_fault(kind, rate, polish):
    x, t = flight(kind, 40, rate)
    model = new_model(polish=polish)
    model.learn(x, measure(x), t)
    assert not model.events
    assert gain_error(model, 1).max() < 0.05


@pytest.mark.parametrize("kind", ["sines", "doublets"])
def test_the_first_manoeuvre_after_a_trim_is_no_fault(kind):
    x = np.vstack([np.zeros((3000, 2)), flight(kind, 40)[0]])
    model = new_model()
    model.learn(x + 0.002 * np.random.default_rng(2).normal(size=x.shape), measure(x))
    assert not model.events


@pytest.mark.parametrize("polish", [True, False])
def test_learning_goes_on_from_a_fit_of_a_trim(polish):
    model, (x, _) = new_model(polish=polish), flight("random", 10)
    model.fit(np.zeros((500, 2)), np.zeros(500))
    model.learn(x, measure(x, noise=0))
    assert gain_error(model, 1).max() < 0.1


@pytest.mark.parametrize("kind", ["sines", "random"])
@pytest.mark.parametrize("polish", [True, False])
def test_a_fault_that_is_there_from_the_first_row_after_a_fit_is_found(kind, polish):
    x, _ = flight(kind, 35)
    model = new_model(polish=polish)
    model.fit(x[:3000], measure(x[:3000]))
    model.learn(x[3000:], measure(x[3000:], 0.4))
    assert model.events
    assert gain_error(model, 0.4).max() < 0.1


@pytest.mark.parametrize("formula", ["a + u", "s(a) + s(u)"])
@pytest.mark.parametrize("sensor", ["noisy", "rounded"])
def test_feedback_is_not_identified_through_sensor_noise(formula, sensor):
    a = 0.4 * np.sin(0.6 * np.arange(4000) / 100)
    x, random = np.column_stack([a, -2 * a]), np.random.default_rng(0)
    logged = x + 0.005 * random.normal(size=x.shape) if sensor == "noisy" else x.round(2)
    model = new_model(formula)
    model.learn(logged, x @ [1, 3] + 0.01 * random.normal(size=len(x)))
    assert not model.assess(x[100]).identified.any()


def test_a_held_control_with_a_noisy_sensor_is_not_identified():
    (x, t), random = flight("sines", 60, size=0), np.random.default_rng(0)
    y = x[:, 0] + 0.01 * random.normal(size=len(x))  # the truth is a + 3u
    x[:, 1] += 0.01 * random.normal(size=len(x))
    model = new_model("a + u")
    model.learn(x, y, t)
    assert not model.assess([0, 0]).identified[0, 1]


def test_a_nominal_derivative_is_not_identified_by_a_constant_output():
    model, (x, t) = new_model({"formula": "a + u", "nominal": {"u": 2}}), flight("random", 10)
    model.learn(x, np.zeros(len(x)), t)
    assert abs(model.evaluate([0, 0]).jacobian[0, 1]) < 0.1


def test_a_noise_free_trim_leaves_the_deviation_large():
    model = new_model("a + u")
    model.learn(np.zeros((500, 2)), np.ones(500))
    assessment = model.assess([0, 0])
    assert (assessment.jacobian_std > 1).all() and not assessment.identified.any()


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_surface_that_was_dead_from_the_start_is_learnt_when_it_works(noise):
    x, t = flight("doublets", 60)
    model = new_model()
    model.learn(x, measure(x, t >= 30, noise), t)
    assert gain_error(model, 1).max() < 0.15


@pytest.mark.parametrize("wild", [30, 1e9])
def test_five_wild_rows_at_the_start_are_ignored(wild):
    x, t = flight("sines", 30)
    y, model = measure(x), new_model()
    y[:5] = wild
    model.learn(x, y, t)
    assert gain_error(model, 1).max() < 0.1


def test_adam_alone_outgrows_a_nominal_in_the_wrong_unit():
    model, (x, t) = (
        new_model({"formula": "s(a) + u*s(a)", "nominal": {"u": 2 * 57.3}}, polish=False),
        flight("sines", 3),
    )
    model.learn(x, measure(x), t)
    assert_right_or_unidentified(model, 1)


def test_a_halved_gain_leaves_the_other_derivative_alone():
    x, t = flight("sines", 40)
    model = new_model()
    model.learn(x, measure(x, np.where(t < 30, 1, 0.5)), t)
    wrong = np.abs(model.evaluate(POINTS).jacobian[:, 0, 0] - 2 * np.cos(2 * POINTS[:, 0])) > 0.3
    assert not (wrong & model.assess(POINTS).identified[:, 0, 0]).any()
    assert gain_error(model, 0.5).max() < 0.035


@pytest.mark.parametrize("seed", range(8))
def test_a_control_first_moved_during_a_fault_is_not_identified_as_dead(seed):
    x, t = flight("sines", 40)
    v, random = np.where(t > 30, 0.3 * np.sin(5 * t), 0), np.random.default_rng([seed, 1])
    control = {"range": [-1, 1], "control": True}
    inputs = {"a": {"range": [-1, 1]}, "u": control, "v": control}
    model = loftline.Model({"inputs": inputs, "outputs": {"y": "s(a) + u*s(a) + v"}})
    model.learn(np.c_[x, v + 0.01 * random.normal(size=len(t))], measure(x, np.where(t < 30.2, 1, -1)) + v, t)
    assert abs(model.evaluate([0, 0, 0]).jacobian[0, 2] - 1) < 0.3 or not model.assess([0, 0, 0]).identified[0, 2]


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_surface_that_fails_on_one_side_is_relearnt(noise):
    x, t = flight("sines", 60)
    a, u = x.T
    y = np.sin(2 * a) + 2 * np.where(t < 30, u, u.clip(max=0)) + noise * np.random.default_rng(0).normal(size=len(t))
    model = new_model("s(a) + s(u)")
    model.learn(x, y, t)
    (fresh := new_model("s(a) + s(u)")).fit(x[t >= 30], y[t >= 30])
    ours, best = (np.abs(m.evaluate([[0, -0.3], [0, 0.3]]).jacobian[:, 0, 1] - [2, 0]).max() for m in (model, fresh))
    assert ours < best + 0.15  # any spline overshoots at a kink
