import numpy as np
import pytest
from scipy.signal import lfilter

import loftline
from loftline.dab import Smoother
from tests.learn.systems import (
    ENVELOPE,
    both_engines,
    control_error,
    dense,
    flight,
    measured,
    new_model,
    trained,
    truth,
)

LINE = {"inputs": {"u": {"range": [-1, 1], "control": True}}, "outputs": {"y": "s(u)"}}


@pytest.mark.parametrize(*both_engines)
def test_a_flight_teaches_values_and_derivatives(polish):
    model = trained(polish)
    assert control_error(model) < (0.01 if polish else 0.03)
    assert np.std(model.evaluate(ENVELOPE).value - truth(ENVELOPE)) < 0.02
    assert model.events == ()


@pytest.mark.parametrize(*both_engines)
def test_a_dense_5d_spline_is_learnt(polish):
    def smooth(x):
        return np.sin(3 * x[:, 0] + x[:, 1]) * np.cos(2 * x[:, 2]) + 4 * (x[:, 3] - 0.5) * (x[:, 4] - 0.5)

    x, unseen = np.split(np.random.default_rng(0).random((21_000, 5)), [20_000])
    model = loftline.Model(dense(5, 4) | {"learning": {"polish": polish}}, Smoother(workers=2))
    model.learn(x, smooth(x))
    error = model.evaluate(unseen).value[:, 0] - smooth(unseen)
    assert error.std() < 0.1 * smooth(unseen).std()
    assert model.events == ()


@pytest.mark.parametrize(*both_engines)
def test_how_rows_are_split_into_calls_does_not_matter(polish):
    x = flight(1, 2500)
    y = np.r_[measured(x[:1800]), measured(x[1800:], (-1, 1))]
    whole, pieces = new_model(polish), new_model(polish)
    whole.learn(x, y)
    for rows in np.split(np.arange(len(x)), np.unique(np.random.default_rng(0).integers(1, len(x), 600))):
        pieces.learn(x[rows], y[rows])
    assert whole.events == pieces.events != ()
    np.testing.assert_allclose(pieces.evaluate(ENVELOPE).jacobian, whole.evaluate(ENVELOPE).jacobian, atol=1e-11)
    np.testing.assert_allclose(pieces.assess(ENVELOPE).jacobian_std, whole.assess(ENVELOPE).jacobian_std, atol=1e-11)


def test_a_large_model_publishes_every_change_and_shared_passes_agree():
    rng = np.random.default_rng(2)
    x = rng.random((1500, 3))
    y = np.sin(4 * x).prod(axis=1)
    stepwise, at_once = loftline.Model(dense(3, 12)), loftline.Model(dense(3, 12), Smoother(workers=2))
    for start in range(0, len(x), 3):
        stepwise.learn(x[start : start + 3], y[start : start + 3])
    at_once.learn(x, y)
    np.testing.assert_allclose(stepwise.version.coefficients, at_once.version.coefficients, atol=1e-11)


@pytest.mark.parametrize(*both_engines)
@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (-1e8, 0), (1, 1e4)])
def test_scaling_or_offsetting_an_output_changes_only_that(polish, scale, offset):
    x = flight(3, 1500)
    plain, moved = new_model(polish), new_model(polish)
    plain.learn(x, measured(x))
    moved.learn(x, scale * measured(x) + offset)
    tolerance = 1e-7 if polish else 1e-3  # ADAM's normalised steps magnify rounding
    expected, got = plain.evaluate(x[::50]), moved.evaluate(x[::50])
    np.testing.assert_allclose((got.value - offset) / scale, expected.value, atol=tolerance)
    np.testing.assert_allclose(got.jacobian / scale, expected.jacobian, atol=tolerance)
    np.testing.assert_allclose(moved.assess(x[0]).jacobian_std / abs(scale), plain.assess(x[0]).jacobian_std, 1e-3)


@pytest.mark.parametrize(*both_engines)
def test_a_line_goes_on_beyond_its_range(polish):
    u = np.random.default_rng(0).uniform(-1, 1, 2000)
    model = new_model(polish, LINE)
    model.learn(u, 2 * u)
    estimate, tolerance = model.evaluate([1.1]), 1e-5 if polish else 0.03
    assert estimate.value == pytest.approx(2.2, abs=tolerance)
    assert estimate.jacobian.item() == pytest.approx(2, abs=tolerance)
    assert not estimate.inside


def test_samples_beyond_the_range_are_learnt_from():
    u = np.random.default_rng(0).uniform(4, 6, 500)
    model = new_model(spec=LINE)
    model.learn(u, 3 * u - 1)
    assert model.evaluate([5.0]).jacobian.item() == pytest.approx(3, abs=1e-3)


@pytest.mark.parametrize(*both_engines)
def test_an_output_that_is_always_zero_stays_zero(polish):
    model, x = new_model(polish), flight(0, 100)
    model.learn(x, np.zeros(100))
    assert not model.evaluate(x).value.any()
    assert not model.evaluate(x).jacobian.any()
    assert np.isfinite(model.assess(x).jacobian_std).all()


@pytest.mark.parametrize(*both_engines)
def test_samples_only_on_the_diagonal_leave_sane_values_everywhere(polish):
    rng = np.random.default_rng(0)
    along = rng.random(3000)
    model = new_model(polish, dense(2, 8))
    model.learn(np.c_[along, along], np.sin(3 * along) + 0.01 * rng.normal(size=3000))
    assert model.evaluate(np.c_[along, along]).value[:, 0] == pytest.approx(np.sin(3 * along), abs=0.03)
    everywhere = model.evaluate(rng.random((2000, 2))).value
    assert -1 < everywhere.min() < everywhere.max() < 2
    assert not model.assess([0.9, 0.1]).identified.any()


@pytest.mark.parametrize(*both_engines)
def test_learning_goes_on_from_a_fit(polish):
    model, x = new_model(polish), flight(0, 8000)
    model.learn(x[:500], -measured(x[:500]))
    model.fit(x[:7000], measured(x[:7000]))
    assert control_error(model) < 0.01
    assert model.assess(x[100]).identified.all()
    model.learn(x[7000:], measured(x[7000:]))
    assert control_error(model) < 0.015
    model.learn(x[:300], measured(x[:300], (1, -1)))
    assert control_error(model, (1, -1)) < 0.04
    assert len(model.events) == 1


def test_nominal_derivatives_are_served_until_data_says_otherwise():
    spec = LINE | {"outputs": {"y": {"formula": "s(u)", "nominal": {"u": -5.0}}}}
    model = new_model(spec=spec)
    assert model.evaluate([0.2]).jacobian.item() == -5
    assert model.evaluate([0.2]).value == pytest.approx(-1)
    model.learn(np.zeros(300), np.random.default_rng(0).normal(1, 0.01, 300))
    assert model.evaluate([0.0]).jacobian.item() == pytest.approx(-5, abs=0.05)
    assert not model.assess([0.0]).identified.any()
    u = np.sin(np.arange(1000) / 10)
    model.learn(u, 1 + 2 * u)
    assert model.evaluate([0.2]).jacobian.item() == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y, t: x.__setitem__((1, 2), np.nan), r"x is nan in row 1, column 2 \(left\)"),
        (lambda x, y, t: y.__setitem__((1, 0), np.inf), r"y is inf in row 1, column 0 \(m\)"),
        (lambda x, y, t: t.__setitem__(2, np.nan), "t is nan in row 2"),
        (lambda x, y, t: (x[:, :3], y, t), r"needs 4 columns \(alpha, q, left, right\)"),
        (lambda x, y, t: (x, y[:2], t), "x has 3 rows and y has 2"),
        (lambda x, y, t: (x, y, t[:1]), "x has 3 rows and t has 1"),
        (lambda x, y, t: (x.astype(str), y, t), "only real numbers"),
        (lambda x, y, t: ([[1, 2, 3, 4], [1]], y, t), "rows of equal length"),
    ],
)
def test_a_bad_batch_is_named_and_changes_nothing(change, message):
    model, x = trained(rows=200), flight(5, 3)
    rows = x, truth(x), np.arange(3.0)
    rows, before = change(*rows) or rows, model.version
    for call in (model.learn, model.fit):
        with pytest.raises(ValueError, match=message):
            call(*rows)
    assert model.version is before
    assert model.samples == 200


def test_any_kind_of_array_is_learnt_alike():
    x = flight(0, 300).astype(np.float32)
    y = truth(x).astype(np.float32)
    plain, odd = new_model(), new_model()
    plain.learn(x.astype(float), y.astype(float))
    odd.learn(np.asfortranarray(x[:100]), y[:100, 0].tolist())
    odd.learn(np.frombuffer(x[100:].astype(float).tobytes()).reshape(-1, 4), y[100:].astype(">f8"))
    odd.learn([], [])
    np.testing.assert_allclose(odd.evaluate(x).value, plain.evaluate(x).value, atol=1e-12)


def test_fit_finds_a_lag_that_is_left_open_and_learning_goes_on_with_it():
    t, command = np.arange(4000) / 100, np.random.default_rng(0).uniform(-1, 1, 200).repeat(20)
    position = lfilter([1 - np.exp(-0.01 / 0.08)], [1, -np.exp(-0.01 / 0.08)], command)
    model = loftline.Model({"inputs": {"u": {"range": [-1, 1], "lag": "auto"}}, "outputs": {"y": "u"}})
    model.fit(command[:3000], 3 * position[:3000], t[:3000])
    model.learn(command[3000:], 3 * position[3000:], t[3000:])
    assert model.spec.inputs[0].lag == pytest.approx(0.08, rel=0.05)
    assert model.evaluate([0.0]).jacobian.item() == pytest.approx(3, rel=0.02)
    assert model.samples == 4000
