import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal
from scipy.integrate import solve_ivp

from loftline.conditioning import Actuators, Conditioner
from loftline.errors import InputError, ModelFileError, SpecError
from loftline.spec import read_spec
from tests.paths import DATA, needs_public_data


def spec_of(differentiate=False, formula="u", conditioning=None, **u):
    return read_spec(
        {
            "inputs": {"u": {"range": [-2, 2], "control": True, **u}},
            "outputs": {"y": {"formula": formula, "differentiate": differentiate}},
            "conditioning": conditioning or {},
        }
    )


EVERYTHING = spec_of(True, conditioning={"cutoff_hz": 8, "highpass_hz": 0.2}, lag=0.03, delay=0.025, limits=[-1, 1])


def condition(spec, u, y, t):
    x, y, t = Conditioner(spec).process(u[:, None], y[:, None], t)
    return x[:, 0], y[:, 0], t


def uneven(rows, seed=0):
    return np.cumsum(np.random.default_rng(seed).uniform(0.003, 0.017, rows))


def test_a_plain_spec_passes_rows_through_without_time():
    conditioner, x = Conditioner(spec_of()), np.ones((3, 1))
    assert not conditioner.active
    assert conditioner.process(x, x, None)[0] is x


def test_limits_need_no_time_and_give_the_true_gain():
    u = np.linspace(-2, 2, 50)
    x, y, _ = condition(spec_of(limits=[-0.5, 0.5]), u, 2 * u.clip(-0.5, 0.5), None)
    np.testing.assert_allclose(y, 2 * x)


def test_the_low_pass_is_a_butterworth_started_at_rest_on_its_first_sample():
    t = np.arange(300) * 0.01
    u = 100 + np.sin(40 * t) + t
    x, _, kept = condition(spec_of(conditioning={"cutoff_hz": 5}), u, u, t)
    fed = u[np.isin(t, kept)]
    _, expected, _ = signal.lsim(signal.butter(2, 10 * np.pi, analog=True), fed - fed[0], kept - kept[0], interp=False)
    np.testing.assert_allclose(x[:-1], fed[0] + expected[1:], rtol=1e-12)


@pytest.mark.parametrize("highpass", [{}, {"highpass_hz": 0.5}])
def test_a_linear_relation_survives_from_the_first_row(highpass):
    t = uneven(500)
    u = 1 + np.sin(9 * t) + np.sin(70 * t)
    x, y, _ = condition(spec_of(conditioning={"cutoff_hz": 4, **highpass}), u, 3 * u - 700, t)
    assert len(x) > 250
    np.testing.assert_allclose(y, 3 * x - 700, rtol=1e-12)


def test_a_fast_stream_is_pooled():
    t = np.arange(5000) * 0.001
    x, y, kept = condition(spec_of(conditioning={"cutoff_hz": 6.25}), np.sin(t), 3 * np.sin(t), t)
    np.testing.assert_allclose(np.diff(kept), 0.01)
    np.testing.assert_allclose(y, 3 * x)


def test_a_derivative_lines_up_with_its_regressor():
    t = uneven(2000)
    x, y, _ = condition(spec_of(True, conditioning={"cutoff_hz": 10}), np.cos(10 * t), 0.3 * np.sin(10 * t), t)
    assert np.abs(y - 3 * x).max() < 0.01  # half a step of misalignment would leave 0.15


def test_a_lagged_command_is_exact_over_uneven_steps():
    t = uneven(80)
    commands, states = np.sin(9 * t) + 0.8, [np.array([np.sin(9 * t[0]) + 0.8, 0])]
    for span, command in zip(np.c_[t[:-1], t[1:]], commands[1:].clip(-1, 1), strict=True):
        step = solve_ivp(lambda _, s, c=command: [(c - s[0]) / 0.02, 2 * s[0]], span, states[-1], rtol=1e-9, atol=1e-12)
        states.append(step.y[:, -1])
    positions, rate = np.transpose(states)
    spec = spec_of(True, lag=0.02, limits=[-1, 1])
    np.testing.assert_allclose(Actuators(spec).advance(commands[:, None], t)[:, 0], positions, atol=1e-7)
    x, y, _ = condition(spec, commands, rate, t)
    np.testing.assert_allclose(y[-40:], 2 * x[-40:], atol=1e-6)


@pytest.mark.parametrize("delay", [0.004, 0.03, 0.7])
def test_a_dead_time_shorter_or_much_longer_than_a_step(delay):
    t = uneven(500)
    late, spec = np.cos(3 * (t - delay)), spec_of(True, delay=delay)
    positions = Actuators(spec).advance(np.cos(3 * t)[:, None], t)[:, 0]
    np.testing.assert_allclose(positions, np.where(t - delay < t[0], np.cos(3 * t[0]), late), atol=2e-3)
    x, y, _ = condition(spec, np.cos(3 * t), np.sin(3 * (t - delay)) / 3, t)
    assert len(x) > 400
    np.testing.assert_allclose(x[2:], y[2:], atol=2e-3)


def test_an_actuator_holds_at_a_repeated_time_and_restarts_when_time_steps_back():
    actuators = Actuators(spec_of(lag=0.1))
    moved = [actuators.advance(np.array([u]), t)[0] for u, t in [(0, 5.0), (1, 5.1), (2, 5.1), (-1, 0.0)]]
    assert moved == pytest.approx([0, 1 - np.exp(-1), 1 - np.exp(-1), -1])


def test_the_high_pass_removes_the_bias_of_a_drifting_trim():
    t = np.arange(6000) * 0.01
    trim = t / 60  # the controller cancels a growing disturbance, which hides the control's effect
    u = trim + 0.2 * np.sin(7 * t)
    slopes = [
        np.polyfit(*condition(spec_of(conditioning={"cutoff_hz": 10, **more}), u, 2 * (u - trim), t)[:2], 1)[0]
        for more in ({}, {"highpass_hz": 0.3})
    ]
    assert slopes[0] < 1
    assert slopes[1] == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize("jump", [3.0, 4.2e12, -20.0])
def test_nothing_is_differentiated_across_a_gap_or_a_step_back(jump):
    t = np.r_[np.arange(200) * 0.01, 2 + jump + np.arange(200) * 0.01]
    level = np.repeat([0.0, 50.0], 200)
    x, y, kept = condition(spec_of(True, conditioning={"cutoff_hz": 10}, lag=0.05), level / 50, level, t)
    assert np.abs(y).max() == 0
    assert set(x) == {0, 1}
    assert kept[x == 1][0] >= t[200] + 4 * 0.05


def test_a_slower_rate_is_one_gap_and_not_many():
    t = np.r_[np.arange(500) * 0.001, 0.5 + np.arange(100) * 0.05]
    assert (condition(spec_of(True), t, t, t)[2] > 0.5).sum() > 90


def test_repeated_and_disordered_times_give_only_right_derivatives():
    t = np.r_[0, 0.01, 0.03, 0.02, 0.02, 4.2e12, 0.04, np.repeat(np.arange(5, 60) * 0.01, 2)]
    _, y, _ = condition(spec_of(True), np.zeros_like(t), 7 * t, t)
    assert len(y) > 45
    np.testing.assert_allclose(y, 7)


@pytest.mark.parametrize("rows", [[0], [2], [3], [400], [400, 401], [400, 406]])
@pytest.mark.parametrize("size", [0.3, -1e9])
@pytest.mark.parametrize("column", [0, 1])
def test_a_spike_is_not_smeared(rows, size, column):
    t = np.arange(800) * 0.01
    raw = np.c_[np.cos(3 * t), np.sin(3 * t) / 3] + np.random.default_rng(1).normal(0, 1e-3, (800, 2))
    raw[rows, column] += size
    x, y, _ = condition(spec_of(True, conditioning={"cutoff_hz": 5}), *raw.T, t)
    assert len(x) > 750
    assert np.abs(y - x).max() < 0.1  # the noise alone gives 0.05, and the small spike would give 4


def test_steps_and_noise_are_not_taken_for_spikes():
    t = np.arange(5000) * 0.01
    square, noise = np.sign(np.sin(5 * t + 1)), np.random.default_rng(0).normal(size=len(t))
    assert len(condition(spec_of(conditioning={"cutoff_hz": 5}), square, noise, t)[0]) >= len(t) - 8


def test_ordinary_rows_are_not_delayed():
    conditioner, t = Conditioner(spec_of(True, conditioning={"cutoff_hz": 5})), np.arange(600) * 0.01
    raw = np.sin(3 * t)[:, None] + np.random.default_rng(0).normal(0, 1e-3, (600, 2))
    prompt = [t[k] in conditioner.process(raw[[k], :1], raw[[k], 1:], t[[k]])[2] for k in range(600)]
    assert np.mean(prompt[100:]) > 0.97


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 600), max_size=12), st.integers(0, 99))
def test_splitting_and_saving_change_nothing(cuts, seed):
    random = np.random.default_rng(seed)
    t = np.cumsum(random.choice([0.01, 0.013, 0, 1, -1], 600, p=[0.6, 0.37, 0.02, 0.005, 0.005]))
    x, y = random.standard_t(2, (2, 600, 1))
    whole, parts, saved = Conditioner(EVERYTHING).process(x, y, t), [], Conditioner(EVERYTHING).arrays()
    for rows in np.split(np.arange(600), sorted(cuts)):
        conditioner = Conditioner(EVERYTHING)
        conditioner.restore(saved)
        parts.append(conditioner.process(x[rows], y[rows], t[rows]))
        saved = conditioner.arrays()
    for expected, pieces in zip(whole, zip(*parts, strict=True), strict=True):
        assert np.isfinite(expected).all()
        np.testing.assert_array_equal(np.concatenate(pieces), expected)


def test_what_would_be_wrong_is_refused():
    with pytest.raises(SpecError, match=r"highpass_hz.*splines"):
        spec_of(formula="s(u)", conditioning={"highpass_hz": 0.1})
    with pytest.raises(SpecError, match="below cutoff_hz"):
        spec_of(conditioning={"cutoff_hz": 1, "highpass_hz": 2})
    with pytest.raises(InputError, match="t is missing"):
        Conditioner(EVERYTHING).process(np.zeros((1, 1)), np.zeros((1, 1)), None)
    with pytest.raises(ModelFileError, match="signals"):
        Conditioner(EVERYTHING).restore({"signals": np.zeros(3)})


@needs_public_data
def test_least_squares_explains_a_real_quadrotor():
    log = np.loadtxt(DATA / "crazyflie_roll_pitch.csv", delimiter=",", skiprows=1)
    spec = {
        "conditioning": {"cutoff_hz": 15},
        "inputs": {f"m{k}": {"range": [0, 65535], "lag": 0.07} for k in range(1, 5)},
        "outputs": {"gyro_x": {"formula": "m1 + m2 + m3 + m4", "differentiate": True}},
    }
    x, y, _ = Conditioner(read_spec(spec)).process(log[:, 5:], log[:, 1:2], log[:, 0])
    regressors, half = np.c_[x, np.ones(len(x))], len(x) // 2
    weights = np.linalg.lstsq(regressors[:half], y[:half])[0]
    assert 1 - np.mean((regressors @ weights - y)[half:] ** 2) / y[half:].var() > 0.835
    assert np.sign(weights[:4, 0]).tolist() == [-1, -1, 1, 1]


@pytest.mark.parametrize("name", ["stream", "faults"])
@pytest.mark.parametrize("value", [-1.0, 1e100])
def test_a_state_with_an_impossible_count_of_rows_is_refused(name, value):
    saved = Conditioner(EVERYTHING).arrays()
    saved[name][slice(None) if name == "stream" else 0] = value
    with pytest.raises(ModelFileError, match="stream"):
        Conditioner(EVERYTHING).restore(saved)
