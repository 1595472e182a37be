import numpy as np
import pytest

from tests.learn.systems import (
    ENVELOPE,
    NOISE,
    SPEC,
    both_engines,
    control_error,
    flight,
    jacobian,
    measured,
    new_model,
    trained,
    truth,
)


def value_error(model, system):
    return np.sqrt(np.mean((model.evaluate(ENVELOPE).value - system(ENVELOPE)) ** 2))


@pytest.mark.parametrize(*both_engines)
@pytest.mark.parametrize("gains", [(-1, 1), (1, 0), (0.3, 1), (0.4, -1)])
def test_a_failed_surface_is_corrected_everywhere_within_two_seconds_and_for_good(polish, gains):
    model, x = trained(polish), flight(1, 6000)
    y, t = measured(x, gains), 80 + np.arange(6000) / 100
    model.learn(x[:200], y[:200], t[:200])
    assert control_error(model, gains) < (0.06 if polish else 0.1)
    model.learn(x[200:], y[200:], t[200:])
    assert control_error(model, gains) < 0.03
    (event,) = model.events
    assert event.outputs == ("m",)
    assert 80 < event.t < (80.5 if polish else 81)


def test_a_dead_surface_keeps_its_shape_and_comes_back():
    model, x = trained(), flight(1, 9200)
    model.learn(x[:9000], measured(x[:9000], (0, 1)))
    assert model.assess(x[0]).identified.all()
    model.learn(x[9000:], measured(x[9000:]))
    assert control_error(model) < 0.04
    assert len(model.events) == 2


@pytest.mark.parametrize("healthy", [150, 1000])
@pytest.mark.parametrize("noise", [0, NOISE])
def test_a_reversal_is_found_in_scattered_samples_too(healthy, noise):
    model, x = new_model(), np.random.default_rng(healthy).uniform(-1, 1, (healthy + 300, 4))
    model.learn(x[:healthy], measured(x[:healthy], noise=noise))
    model.learn(x[healthy:], measured(x[healthy:], (-1, 1), noise=noise))
    assert control_error(model, (-1, 1)) < 0.03
    assert len(model.events) == 1


@pytest.mark.parametrize(*both_engines)
@pytest.mark.parametrize(
    "extra",
    [lambda x: 0.8 * x[:, :1], lambda x: 0.6 + np.sin(4 * x[:, :1]) / 2, lambda x: 2 * x[:, 2:3] * x[:, :1]],
    ids=["centre of gravity", "wingtip", "effectiveness in alpha"],
)
def test_a_change_that_is_no_gain_is_relearnt(polish, extra):
    model, x = trained(polish), flight(1, 6000)
    model.learn(x, measured(x) + extra(x))
    assert model.events
    assert value_error(model, lambda at: truth(at) + extra(at)) < (0.02 if polish else 0.04)


@pytest.mark.parametrize(*both_engines)
def test_slow_icing_is_followed(polish):
    model, x = trained(polish), flight(1, 24_000)
    ice = np.minimum(np.arange(len(x)) / 18_000, 1)[:, None]
    y = measured(x, 1 - ice * [0.4, 0.2]) + 0.3 * ice * x[:, :1] ** 2
    model.learn(x[:9000], y[:9000])
    assert control_error(model, (0.8, 0.9)) < (0.1 if polish else 0.15)
    model.learn(x[9000:], y[9000:])
    assert control_error(model, (0.6, 0.8)) < 0.06
    assert "gradual" in {event.kind for event in model.events} or not polish  # ADAM alone keeps up unprompted


@pytest.mark.parametrize(*both_engines)
def test_flying_into_new_cells_is_not_a_fault(polish):
    def stalling(x):
        return measured(x) - 8 * np.maximum(x[:, :1], 0) ** 2

    model, x = new_model(polish), flight(0, 12_000)
    opening = np.clip((np.arange(len(x)) - 6000) / 300, 0, 1)
    x[:, 0] = -1 + (x[:, 0] + 1) * (0.45 + 0.55 * opening)
    model.learn(x[:6000], stalling(x[:6000]))
    assert not model.assess([0.8, 0, 0, 0]).identified[0, [0, 2]].any()
    model.learn(x[6000:], stalling(x[6000:]))
    assert model.events == ()
    assert model.evaluate([0.5, 0, 0, 0]).value == pytest.approx(truth(np.array([[0.5, 0, 0, 0]]))[0] - 2, abs=0.05)


@pytest.mark.parametrize(*both_engines)
def test_spikes_and_wild_rows_neither_bend_the_model_nor_raise_an_alarm(polish):
    rng, x = np.random.default_rng(0), flight(0, 8000)
    y = measured(x)
    y[rng.choice(8000, 80)] += rng.choice([-1, 1], (80, 1)) * 10 ** rng.uniform(0, 9, (80, 1))
    x[rng.choice(8000, 40), rng.choice(4, 40)] = 10 ** rng.uniform(-0.5, 30, 40)
    y[0], y[7] = 1e30, -500
    for start, length, size in [(3000, 3, 5), (4000, 5, 3), (5000, 7, -1e6), (6002, 7, 2)]:
        y[start : start + length] += size
    model = new_model(polish)
    model.learn(x, y)
    assert model.events == ()
    assert control_error(model) < 1.5 * control_error(trained(polish)) + 0.002
    assert model.assess(x[100]).identified[0, 2:].all()


def test_louder_noise_is_not_a_fault():
    model, x = trained(), flight(1, 4000)
    model.learn(x, measured(x, noise=10 * NOISE))
    assert model.events == ()
    assert control_error(model) < 0.03


@pytest.mark.parametrize(*both_engines)
def test_a_controller_that_answers_noise_in_cruise_teaches_nothing(polish):
    model, noise = trained(polish), np.random.default_rng(0).normal(size=(60_000, 1))
    before = model.evaluate(ENVELOPE).jacobian
    x = [0.2, 0, 0.1, -0.1] + 0.005 * noise * [0, 0, 1, 1]
    model.learn(x, truth(x) - NOISE * noise)
    assert np.abs(model.evaluate(ENVELOPE).jacobian - before)[:, 0, 2:].max() < 0.04
    assert model.events == ()


def test_a_surface_that_only_answers_noise_keeps_its_derivative_while_the_other_is_flown():
    model, noise = trained(), np.random.default_rng(0).normal(size=(60_000, 1))
    x = flight(1, len(noise))
    x[:, 3:] = 0.005 * noise
    model.learn(x, truth(x) - 3 * NOISE * noise)
    assert control_error(model) < 0.02


@pytest.mark.parametrize(*both_engines)
def test_half_a_million_identical_samples_change_nothing_elsewhere(polish):
    model, here = trained(polish), np.array([[-0.8, 0, 0.1, 0.1]])
    elsewhere = ENVELOPE[ENVELOPE[:, 0] > 0]
    before = model.evaluate(elsewhere).value
    model.learn(here.repeat(500_000, 0), truth(here).repeat(500_000, 0))
    model.learn(here + 0.1, truth(here + 0.1))
    assert np.isfinite(model.assess(ENVELOPE).jacobian_std).all()
    assert model.evaluate(elsewhere).value == pytest.approx(before, abs=0.01 if polish else 0.05)


def test_a_fault_in_cruise_is_not_pinned_on_a_surface_until_it_moves():
    model, here = trained(), np.array([[0.2, 0, 0.3, 0.3]]).repeat(1000, 0)
    model.learn(here, measured(here))
    model.learn(here, measured(here, (-1, 1)))
    assert len(model.events) == 1
    assert model.evaluate(here[0]).value == pytest.approx(truth(here, (-1, 1))[0], abs=0.03)
    assert not model.assess(here[0]).identified[0, 2:].any()
    x = here + flight(1, 1000) * np.minimum(np.arange(1000) / 50, 1)[:, None] / 2
    model.learn(x, measured(x, (-1, 1)))
    assert model.assess(here[0]).identified[0, 2:].all()
    assert model.evaluate(here[:1]).jacobian == pytest.approx(jacobian(here[:1], (-1, 1)), abs=0.1)


def test_a_lopsided_surface_that_is_reversed_acts_as_at_the_opposite_deflection_and_can_be_repaired():
    def system(x, sign):
        return np.sin(2 * x[:, 0]) + np.exp(1.5 * sign * x[:, 2]) * (1 + x[:, 0] / 4)

    model, noise = new_model(spec=SPEC | {"outputs": {"m": "s(alpha, left)"}}), np.random.default_rng(0)
    for seed, (sign, rows) in enumerate([(1, 8000), (-1, 800), (1, 800)]):
        x = flight(seed, rows)
        model.learn(x, system(x, sign) + NOISE * noise.normal(size=rows))
        true = 1.5 * sign * (system(ENVELOPE, sign) - np.sin(2 * ENVELOPE[:, 0]))
        assert np.std(model.evaluate(ENVELOPE).jacobian[:, 0, 2] - true) < 0.06
    assert len(model.events) == 2
