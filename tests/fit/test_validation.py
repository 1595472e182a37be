"""Held-out figures and the correlation mean what they say, and splines do not lose to a line."""

import numpy as np
import pytest

from tests.fit.cases import Fit, coloured, flight, rms, scattered, spec, wave


@pytest.mark.parametrize(("memory", "low", "high"), [(0.0, 1.0, 1.25), (0.5, 2.3, 3.7), (0.9, 13.0, 24.0)])
def test_correlation_counts_the_rows_that_are_worth_one(memory, low, high):
    rng = np.random.default_rng(0)
    x = flight(rng, 20_000)
    fit = Fit(spec("s(a, b)"), x, wave(x) + 0.2 * coloured(rng, len(x), memory))
    assert low <= fit.report.correlation[0] <= high
    assert fit.solution.noise == pytest.approx(0.04, rel=0.1)


def test_noise_and_correlation_predict_the_scatter_of_a_slope():
    rng, errors = np.random.default_rng(1), []
    for _ in range(60):
        x = flight(rng, 4000)
        found = Fit(spec("a + b"), x, x[:, 0] + 0.3 * coloured(rng, len(x), 0.8)).solution
        variances = found.noise * found.correlation * np.linalg.inv(found.information.gram).diagonal()
        errors.append((found.parameters[1:] - [1, 0]) / np.sqrt(variances[1:]))
    assert 0.8 < rms(errors) < 1.3


@pytest.mark.parametrize("count", [3000, 30_000])
def test_held_out_error_is_the_error_on_new_rows(count):
    rng = np.random.default_rng(2)
    x, new = scattered(rng, count), scattered(rng, 5000)
    fit, y = Fit(spec("s(a, b)"), x, wave(x) + 0.1 * rng.normal(size=count)), wave(new) + 0.1 * rng.normal(size=5000)
    assert fit.report.held_out_rms[0] == pytest.approx(rms(fit(new) - y), rel=0.03 + 2 / np.sqrt(count))
    assert fit.report.held_out_r2[0] == pytest.approx(1 - rms(fit(new) - y) ** 2 / y.var(), abs=0.02)


def test_held_out_error_is_fair_on_average_for_few_rows():
    rng, claimed, true = np.random.default_rng(6), [], []
    for _ in range(25):
        x, new = scattered(rng, 30), scattered(rng, 200)
        fit = Fit(spec("s(a, b)", 2), x, wave(x) + 0.1 * rng.normal(size=30))
        claimed.append(fit.report.held_out_rms[0])
        true.append(np.hypot(rms(fit(new) - wave(new)), 0.1))
    assert rms(claimed) == pytest.approx(rms(true), rel=0.15)


def test_a_drift_that_the_inputs_do_not_cause_is_not_counted_as_explained():
    rng = np.random.default_rng(3)
    x = flight(rng, 3000)
    assert Fit(spec("s(a, b)", 8), x, coloured(rng, len(x), 0.99)).report.held_out_r2[0] < 0.1


def test_one_row_has_no_held_out_figures():
    report = Fit(spec("s(a)"), np.zeros((1, 1)), np.ones(1)).report
    assert np.isnan(report.held_out_rms[0]) and np.isnan(report.held_out_r2[0])


def test_a_spline_does_no_worse_than_a_line_on_a_linear_system():
    rng, errors = np.random.default_rng(4), []
    for _ in range(8):
        x = flight(rng, 5000)
        y = x[:, 0] + 0.5 * coloured(rng, len(x), 0.95)
        spline, line = Fit(spec("s(a, b)"), x, y), Fit(spec("a + b"), x, y)
        assert spline.report.held_out_rms[0] < 1.002 * line.report.held_out_rms[0]
        errors.append([rms(fit(x) - x[:, 0]) for fit in (spline, line)])
    assert np.median(np.divide(*np.transpose(errors))) < 1.05


def test_a_stall_that_was_flown_once_is_kept():
    def lift(x):
        return x[:, 0] - 4 * np.maximum(x[:, 0] - 0.5, 0) ** 2

    rng = np.random.default_rng(5)
    x = 0.2 * flight(rng, 8000, 1)
    x[4050:4350, 0] += 0.9 * np.hanning(300)
    fit = Fit(spec("s(a)"), x, lift(x) + 0.02 * rng.normal(size=len(x)))
    assert np.abs(fit(x) - lift(x)).max() < 0.02
    assert not len(fit.rejected)
