import numpy as np
import pytest
from scipy.signal import lfilter

from tests.learn.systems import ENVELOPE, NOISE, both_engines, flight, jacobian, measured, new_model, truth

LINES = {
    "inputs": {"x": {"range": [-1, 1]}, "u": {"range": [-2, 2], "control": True}},
    "outputs": {"y": "x + u"},
}


def test_nothing_is_identified_before_any_data():
    assessment = new_model().assess(np.zeros(4))
    assert not assessment.identified.any()
    assert np.isinf(assessment.jacobian_std).all()


@pytest.mark.parametrize(*both_engines)
def test_a_control_held_still_is_not_identified_and_says_so(polish):
    model, x = new_model(polish), flight(0, 4000) * [1, 1, 1, 0]
    model.learn(x, measured(x))
    assessment = model.assess(x[2000])
    assert assessment.identified[0, 2:].tolist() == [True, False]
    assert assessment.jacobian_std[0, 3] > 1.5


@pytest.mark.parametrize(*both_engines)
@pytest.mark.parametrize("formula", ["x + u", "s(x) + s(u)"])
@pytest.mark.parametrize("smooth", [True, False])
def test_inputs_that_move_together_are_not_identified_though_the_fit_is_perfect(polish, formula, smooth):
    state = flight(0, 3000)[:, 0] if smooth else np.random.default_rng(0).uniform(-1, 1, 3000)
    model, x = new_model(polish, LINES | {"outputs": {"y": formula}}), np.c_[state, -2 * state]
    model.learn(x, x @ [1, 3])
    assert model.evaluate(x).value[:, 0] == pytest.approx(-5 * state, abs=0.05)
    assert not model.assess(x).identified.any()


def test_noise_alone_from_a_cold_start_identifies_nothing():
    noise = np.random.default_rng(0).normal(size=20_000)
    model = new_model(spec=LINES)
    model.learn(np.c_[np.zeros_like(noise), 0.01 * noise], -0.1 * noise)
    assert not model.assess([0, 0]).identified.any()


def test_a_line_has_the_textbook_standard_errors():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (4000, 2)) @ [[1, 0.8], [0, 0.5]]
    model = new_model(spec=LINES)
    model.learn(x, x @ [1, 3] + 0.01 * rng.normal(size=4000))
    design = np.c_[np.ones(4000), x]
    expected = 0.01 * np.sqrt(np.linalg.inv(design.T @ design).diagonal()[1:])
    assert model.assess([0, 0]).jacobian_std[0] == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize(("polish", "pole"), [(True, 0), (True, 0.7), (False, 0)])
def test_the_truth_lies_within_two_deviations_about_95_times_in_100(polish, pole):
    within = []
    for seed in range(12):
        model, x = new_model(polish), flight(seed, 5000)
        noise = lfilter([np.sqrt(1 - pole**2)], [1, -pole], np.random.default_rng(seed).normal(size=len(x)))
        model.learn(x, truth(x) + NOISE * noise[:, None])
        error = model.evaluate(ENVELOPE).jacobian - jacobian(ENVELOPE)
        within.append(np.abs(error) < 2 * model.assess(ENVELOPE).jacobian_std)
    assert 0.9 <= np.mean(within) <= 0.99


@pytest.mark.parametrize(*both_engines)
def test_an_identified_derivative_never_has_the_wrong_sign_after_a_cold_start(polish):
    for seed in range(8):
        model, x = new_model(polish), flight(seed, 600)
        y = measured(x, seed=seed, noise=0.1)
        for row in range(len(x)):
            model.learn(x[row], y[row])
            identified = model.assess(x[row]).identified[0, 2:]
            assert (model.evaluate(x[row]).jacobian[0, 2:][identified] > 0).all()
        assert identified.any()


def wrong_yet_identified(model, points, expected):
    """The share of derivatives that are off by more than 0.2, and by more than four deviations."""
    assessment, error = model.assess(points), np.abs(model.evaluate(points).jacobian - expected)
    return np.mean(assessment.identified & (error > np.maximum(0.2, 4 * assessment.jacobian_std)))


@pytest.mark.parametrize(*both_engines)
def test_a_young_model_follows_a_slight_fault_or_does_not_call_it_identified(polish):
    shares = []
    for seed in range(8):
        model, x = new_model(polish), flight(seed, 1400) * [1, 1, 1, 0.5]
        model.learn(x[:1000], measured(x[:1000], seed=seed))
        assert model.assess(x[999]).identified[0, 3]
        model.learn(x[1000:], measured(x[1000:], (1, 0.5), seed))
        shares.append(wrong_yet_identified(model, x[::20], jacobian(x[::20], (1, 0.5))))
    assert np.mean(shares) < 0.03


@pytest.mark.parametrize(*both_engines)
def test_a_lopsided_surface_that_reverses_is_right_or_unidentified(polish):
    model, x = new_model(polish, LINES | {"outputs": {"y": "x + s(u)"}}), flight(0, 3300)[:, [0, 2]] * [1, 4]
    deflection = x[:, 1] * np.where(np.arange(len(x)) < 3000, 1, -1)
    model.learn(x, x[:, 0] + deflection + 0.05 * deflection**2 + 0.01 * np.random.default_rng(0).normal(size=len(x)))
    points = x[::30]
    assert wrong_yet_identified(model, points, np.c_[np.ones(len(points)), 0.1 * points[:, 1] - 1][:, None]) < 0.03
    assert model.assess(points).identified[:, 0, 1].mean() > 0.9


@pytest.mark.parametrize("formula", ["s(x) + s(u)", "s(x) + u", "s(x, u)"])
def test_adam_alone_does_not_identify_a_control_under_curved_feedback_until_it_is_excited(formula):
    rng, t = np.random.default_rng(0), np.arange(8000) / 100
    state = 0.4 * np.sin(0.6 * t)
    x = np.c_[state, -2 * np.tanh(3 * state) + 0.4 * np.sin(7 * t) * (t >= 40)]
    y, points = x @ [1, 1.5] + 0.01 * rng.normal(size=len(t)), x[3000:4000:20]
    model = new_model(False, LINES | {"outputs": {"y": formula}})
    model.learn(x[:4000], y[:4000])
    assert wrong_yet_identified(model, points, [1, 1.5]) < 0.03
    model.learn(x[4000:], y[4000:])
    assert model.assess(points).identified[:, 0, 1].all()


@pytest.mark.parametrize("seed", [0, 3])
def test_a_loss_that_creeps_in_under_loud_noise_is_followed_or_not_identified(seed):
    model, healthy, x = new_model(), flight(seed, 8000), flight(seed + 10, 2500)
    model.learn(healthy, measured(healthy, seed=seed, noise=0.3))
    gains = np.column_stack([np.ones(len(x)), 1 - 0.4 * np.minimum(np.arange(len(x)) / 2000, 1)])
    y, misled = measured(x, gains, seed, noise=0.3), []
    for row in range(0, len(x), 10):
        error = model.evaluate(x[row]).jacobian[0, 3] / 1.5 - gains[row, 1]
        misled.append(model.assess(x[row]).identified[0, 3] and abs(error) > 0.25)
        model.learn(x[row : row + 10], y[row : row + 10])
    assert np.mean(misled) < 0.02
