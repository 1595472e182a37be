"""The result is the penalised optimum, whichever solver finds it."""

import numpy as np
import pytest

import loftline
from loftline.basis.layout import Layout
from loftline.errors import InputError
from loftline.fit import cost, output
from loftline.fit.problem import Problem
from loftline.optimum import modes
from tests.fit.cases import Fit, coloured, flight, rms, scattered, spec, values, wave

FORMULAS = [
    "s(a, b, cells=(3, 2))",
    "s(a, b, cells=(2, 1)) + c*s(a, degree=5) + a*c + s(c, degree=1)",
    "c*s(a, b, c, degree=2, cells=(2, 1, 1))",
    "s(a, b, c, d, e, degree=1, cells=(1, 2, 1, 1, 1))",
]


def plain_optimum(fit, x, y):
    """Bayesian regression on SciPy's basis functions, with the prior that the fit chose."""
    solution = fit.solution
    prior = Problem(fit.layout, fit.design, 0, x, y).prior
    design = np.column_stack([values(fit.layout, unit, x) for unit in np.eye(prior.size)])
    covariance = prior.covariance(solution.strengths) * solution.amplitude**2
    system = covariance @ design.T @ design + solution.noise * solution.correlation * np.eye(prior.size)
    return np.linalg.solve(system, covariance @ design.T @ (y - fit.fitted.origin[0]))


@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize("formula", FORMULAS)
def test_both_solvers_reach_the_optimum(formula, dense, monkeypatch):
    if not dense:
        monkeypatch.setattr("loftline.fit.problem.MAX_DENSE_SIZE", 0)
        monkeypatch.setattr(output, "prefers_dense", lambda *_: False)
    rng, model = np.random.default_rng(0), spec(formula)
    x = 1.1 * scattered(rng, 400, len(model.inputs))  # some beyond the ranges
    x[:, 1] = 0.8 * x[:, 0] + 0.3 * x[:, 1]
    y = wave(x) + 0.05 * rng.normal(size=len(x))
    fit = Fit(model, x, y)
    assert fit.report.converged[0] and not len(fit.rejected)
    everywhere = scattered(rng, 200, len(model.inputs))
    error = values(fit.layout, fit.solution.parameters - plain_optimum(fit, x, y), everywhere)
    assert rms(error) < (1e-6 if dense else 1e-3)


def test_the_information_that_seeds_learning_reproduces_the_fit():
    rng = np.random.default_rng(1)
    x = flight(rng, 3000)
    y = wave(x) + 0.05 * rng.normal(size=len(x))
    y[::100] += 0.5  # small enough to be summed first, and then taken out
    fit = Fit(spec("s(a, b)"), x, y)
    found, problem = fit.solution, Problem(fit.layout, fit.design, 0, x, y)
    kept = np.delete(y, fit.rejected) - fit.fitted.origin[0]
    assert found.information.totals == pytest.approx([len(x) - 30, kept @ kept])
    covariance = problem.prior.covariance(found.strengths) * found.amplitude**2
    system = covariance @ found.information.gram + found.noise * found.correlation * np.eye(len(covariance))
    assert np.linalg.solve(system, covariance @ found.information.moment) == pytest.approx(found.parameters, abs=1e-6)


@pytest.mark.parametrize("cells", [4, 20])
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0.0), (-1e12, 3e13)])
def test_scale_and_offset_change_the_result_only_by_that(cells, scale, offset):
    rng = np.random.default_rng(2)
    x = scattered(rng, 1000)
    y = wave(x) + 0.05 * rng.normal(size=len(x))
    y[::97] += 3
    plain, scaled = Fit(spec("s(a, b)", cells), x, y), Fit(spec("s(a, b)", cells), x, scale * y + offset)
    assert (scaled(x) - offset) / scale == pytest.approx(plain(x), abs=1e-8 if cells == 4 else 1e-4)
    assert scaled.solution.noise / scale**2 == pytest.approx(plain.solution.noise, rel=1e-3)


@pytest.mark.parametrize("cells", [3, 20])
def test_clean_data_is_reproduced(cells):
    def cubic(x):
        return x[:, 0] ** 3 * x[:, 1] - x[:, 1] ** 2

    rng = np.random.default_rng(3)
    x, test = scattered(rng, 3000), scattered(rng, 300)
    fit = Fit(spec("s(a, b)", cells), x, cubic(x))
    assert rms(fit(test) - cubic(test)) < 1e-5
    assert fit.report.converged[0] and not len(fit.rejected)


@pytest.mark.parametrize("cells", [4, 20])
def test_degenerate_data_gives_the_plain_answer(cells):
    rng, model = np.random.default_rng(4), spec("s(a, b)", cells)
    x = scattered(rng, 200)
    assert Fit(model, x, np.full(200, 3.3))(x) == pytest.approx(3.3, abs=1e-12)
    assert Fit(model, x[:1], np.array([7.0]))(x) == pytest.approx(7.0)
    assert Fit(model, x, 2 * x[:, 0])(1.1 * x) == pytest.approx(2.2 * x[:, 0], abs=1e-6)
    assert Fit(model, 3 * x, x[:, 0])(3 * x) == pytest.approx(x[:, 0], abs=1e-6)
    still = x * [1, 0]
    assert Fit(model, still, wave(still))(still) == pytest.approx(wave(still), abs=2e-3)
    noise = rng.normal(size=200)
    assert Fit(model, 0 * x, noise)(x) == pytest.approx(noise.mean(), abs=0.1)
    for count in (2, 3, 6):
        assert np.abs(Fit(model, x[:count], wave(x[:count]))(x)).max() < 4


@pytest.mark.parametrize("noise", [0.0, 0.02])
def test_samples_on_the_diagonal_leave_sane_values_everywhere(noise):
    rng = np.random.default_rng(5)
    x = scattered(rng, 1000, 1).repeat(2, axis=1)
    fit = Fit(spec("s(a, b)", 8), x, np.sin(3 * x[:, 0]) + noise * rng.normal(size=1000))
    assert rms(fit(x) - np.sin(3 * x[:, 0])) < 0.005
    assert np.abs(fit(scattered(rng, 2000))).max() < 2.5


@pytest.mark.parametrize(("formula", "cells"), [("s(a, b, c, d)", 8), ("s(a, b, c, d, e)", 2)])
def test_large_splines_get_well_below_the_noise(formula, cells):
    rng, model = np.random.default_rng(6), spec(formula, cells)
    x, test = scattered(rng, 10_000, len(model.inputs)), scattered(rng, 200, len(model.inputs))
    fit = Fit(model, x, wave(x) + 0.1 * rng.normal(size=len(x)))
    assert rms(fit(test) - wave(test)) < 0.025
    assert fit.report.held_out_rms[0] == pytest.approx(0.1, rel=0.08)
    assert fit.solution.information is None and fit.report.converged[0]


def test_thousands_of_cells_resolve_fine_detail_across_a_gap():
    rng = np.random.default_rng(7)
    x = scattered(rng, 20_000, 1)
    x = x[np.abs(x[:, 0]) > 0.01]
    fit = Fit(spec("s(a)", 2000), x, np.sin(200 * x[:, 0]) + 0.1 * rng.normal(size=len(x)))
    assert rms(fit(x) - np.sin(200 * x[:, 0])) < 0.025


@pytest.mark.parametrize(("degree", "continuity"), [(1, 0), (2, 0), (3, 1), (6, 2), (7, 3)])
def test_cosine_modes_span_all_splines_and_start_smooth(degree, continuity, monkeypatch):
    monkeypatch.setattr(modes, "MAX_EXACT_MODES", 0)
    layout = Layout(spec(f"s(a, degree={degree}, continuity={continuity})", 50))
    (term,) = layout.spec.terms[0]
    shapes = modes.axis_modes.__wrapped__(term.axes[0]).shapes
    matrix = shapes @ np.eye(term.shape[0])
    assert np.linalg.cond(matrix) < 10
    assert shapes.T @ np.eye(len(matrix)) == pytest.approx(matrix.T)
    x = np.linspace(-0.9, 0.9, 2001)[:, None]
    slope = np.diff(values(layout, np.r_[0, 0, matrix[:, 1]], x)) / 0.0009
    assert slope == pytest.approx(-np.pi / np.sqrt(2) * np.cos(np.pi / 2 * x[1:, 0]), abs=0.12)


def test_nominal_derivatives_hold_for_an_input_that_never_moved():
    inputs = {name: {"range": [-1, 1]} for name in "ab"}
    model = loftline.read_spec({"inputs": inputs, "outputs": {"y": {"formula": "s(a) + b", "nominal": {"b": -3.0}}}})
    x = scattered(np.random.default_rng(8), 300) * [1, 0]
    fit = Fit(model, x, x[:, 0] ** 2)
    assert fit(np.array([[0.5, 0.1]])) == pytest.approx(0.25 - 0.3, abs=1e-4)


def test_what_cannot_be_done_is_refused_with_the_cause(monkeypatch):
    x = scattered(np.random.default_rng(9), 100)
    with pytest.raises(InputError, match="y has 16,016,004 coefficients"):
        Fit(spec("s(a, b)", 2000), x, x[:, 0])
    with pytest.raises(InputError, match=r"b lies up to .* Check its unit"):
        Fit(spec("s(a, b)"), x * [1, 1e50], x[:, 0])
    monkeypatch.setattr(cost, "MAX_PRODUCTS", 800)
    with pytest.raises(InputError, match="at most 50 rows for y"):
        Fit(spec("s(a, b)", 20), x, x[:, 0])


def test_outputs_are_independent_and_progress_rises_to_one():
    x, shares = scattered(np.random.default_rng(10), 500), []
    both = Fit(spec("s(a, b)", z="a"), x, np.c_[wave(x), 5 * x[:, 0]], shares.append)
    assert np.array_equal(both.solution.parameters, Fit(spec("s(a, b)"), x, wave(x)).solution.parameters)
    assert both.fitted.solutions[1].parameters[1] == pytest.approx(5)
    assert len(shares) > 4 and np.all(np.diff(shares) > 0) and shares[-1] == 1


def test_a_prior_chosen_on_thinned_rows_gives_the_optimum_of_all_and_no_larger_error(monkeypatch):
    monkeypatch.setattr("loftline.fit.problem.MAX_DENSE_SIZE", 0)
    monkeypatch.setattr(output, "prefers_dense", lambda *_: False)
    rng, t = np.random.default_rng(0), np.arange(9000) / 100
    x = flight(rng, len(t))
    y = wave(x) + 0.05 * coloured(rng, len(t), 0.7)
    y[[1000, 2000, 3000]] += 5  # the thinned rows hold only the last
    x[4000] = 1e99
    inputs = {name: {"range": [-1, 1], "cells": 6} for name in "ab"}
    filtered = loftline.read_spec({"inputs": inputs, "outputs": {"y": "s(a, b)"}, "conditioning": {"cutoff_hz": 8}})
    thinned, whole = Fit(filtered, x, y, t=t), Fit(filtered, x, y)
    assert thinned.rejected.tolist() == [1000, 2000, 3000, 4000] and thinned.report.converged[0]
    x, y = (np.delete(array, thinned.rejected, axis=0) for array in (x, y))
    assert rms(thinned(x) - wave(x)) < 1.15 * rms(whole(x) - wave(x))
    assert rms(values(thinned.layout, thinned.solution.parameters - plain_optimum(thinned, x, y), x)) < 1e-4


def test_a_hump_that_the_thinned_rows_reject_is_rejected_among_all(monkeypatch):
    monkeypatch.setattr("loftline.fit.problem.MAX_DENSE_SIZE", 0)
    monkeypatch.setattr(output, "prefers_dense", lambda *_: False)
    rng, t = np.random.default_rng(0), np.arange(9000) / 100
    x = flight(rng, len(t))
    y = wave(x) + 0.05 * coloured(rng, len(t), 0.7)
    y[2997:3006] += [1, 3, 7, 12, 16, 12, 7, 3, 1]  # a short burst, as a low-pass leaves it
    inputs = {name: {"range": [-1, 1], "cells": 6} for name in "ab"}
    filtered = loftline.read_spec({"inputs": inputs, "outputs": {"y": "s(a, b)"}, "conditioning": {"cutoff_hz": 8}})
    assert Fit(filtered, x, y, t=t).rejected.tolist() == list(range(2997, 3006))
