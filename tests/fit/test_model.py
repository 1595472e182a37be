"""A fit as users reach it: through a model, which serves it and goes on learning."""

import numpy as np
import pytest

import loftline
from tests.fit.cases import Fit, flight, rms, spec, wave


@pytest.mark.parametrize("cells", [4, 20])
def test_the_model_serves_the_fit_and_learns_on_unharmed_by_wild_rows(cells):
    rng = np.random.default_rng(0)
    x = flight(rng, 5000)
    logged, y = x.copy(), wave(x) + 0.05 * rng.normal(size=len(x))
    logged[100], logged[900, 0], y[2000], y[3000] = 1e99, -50, 1e99, 5
    model = loftline.Model(spec("s(a, b)", cells))
    assert model.fit(logged[:4000], y[:4000]).rejected[0] == 4
    fit = Fit(model.spec, logged[:4000], y[:4000])
    assert model.evaluate(x).value[:, 0] == pytest.approx(fit(x), abs=1e-9)
    model.learn(x[4000:], y[4000:])
    assert rms(model.evaluate(x).value[:, 0] - wave(x)) < 0.02
    assert np.isfinite(model.assess(x).jacobian_std).all()


def filtered_flight():
    """A model with a cut-off, and its rows, in which the slope of b is -0.5."""
    inputs = {name: {"range": [-1, 1]} for name in "ab"}
    model = loftline.Model({"inputs": inputs, "outputs": {"y": "s(a) + b"}, "conditioning": {"cutoff_hz": 5}})
    rng = np.random.default_rng(0)
    x = flight(rng, 13000)
    return model, x, np.sin(2 * x[:, :1]) - 0.5 * x[:, 1:] + 0.05 * rng.normal(size=(len(x), 1)), np.arange(len(x)) / 80


def test_rows_that_a_nan_spoils_only_in_the_narrow_filter_are_still_fitted():
    model, x, y, t = filtered_flight()
    y[np.random.default_rng(1).random(len(y)) < 0.1] = np.nan
    model.fit(x, y, t)
    assert rms(model.evaluate(x).value[:, 0] - np.sin(2 * x[:, 0]) + 0.5 * x[:, 1]) < 0.02


def test_a_filtered_output_that_is_sampled_slowly_is_refused_with_the_remedy():
    model, x, y, t = filtered_flight()
    y[::2] = np.nan
    with pytest.raises(loftline.InputError, match="interpolate"):
        model.fit(x, y, t)


@pytest.mark.parametrize("rows", [3, 60])
@pytest.mark.parametrize("spoil", [lambda y: y + 30, lambda y: y * 0 - 9999], ids=["offset", "no data"])
def test_a_burst_is_found_before_the_filter_rounds_it(rows, spoil):
    model, x, y, t = filtered_flight()
    y[3000 : 3000 + rows] = spoil(y[3000 : 3000 + rows])
    assert model.fit(x, y, t).rejected[0] == rows
    assert rms(model.evaluate(x).value[:, 0] - np.sin(2 * x[:, 0]) + 0.5 * x[:, 1]) < 0.005


@pytest.mark.parametrize("hold", [3000, 10_000])
@pytest.mark.parametrize("cutoff", [None, 5])
def test_a_simulation_without_noise_may_hold_its_trim(hold, cutoff):
    inputs = {"a": {"range": [-1, 1]}, "b": {"range": [-1, 1]}, "u": {"range": [-1, 1], "control": True}}
    model = loftline.Model({"inputs": inputs, "outputs": {"y": "s(a, b) + u"}, "conditioning": {"cutoff_hz": cutoff}})
    x = flight(np.random.default_rng(0), 13_000, 3)
    x[:hold] = x[hold]
    y = wave(x[:, :2]) - 0.5 * x[:, 2]
    model.fit(x, y, np.arange(len(x)) / 80)
    assert rms(model.evaluate(x).value[:, 0] - y) < 0.005
    assert model.evaluate(x).jacobian[:, 0, 2] == pytest.approx(-0.5, abs=0.005)
