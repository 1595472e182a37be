"""Fits one output: rejects wild rows, tunes the prior, validates it and solves."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.fit.blocks import correlation, deal_folds, folds_needed, is_scattered
from loftline.fit.cost import prefers_dense
from loftline.fit.dense import DenseSolver
from loftline.fit.evidence import Smoothing, climb_evidence, first_smoothing
from loftline.fit.iterative import IterativeSolver
from loftline.fit.outliers import LIMIT, Screen
from loftline.fit.problem import Problem, Solver
from loftline.fit.validation import Ladder
from loftline.optimum.information import Information
from loftline.optimum.posterior import MIN_NOISE

MAX_SCREENINGS = 6  # rounds of rejecting and refitting; rows on the edge could flip for ever
UNMOVED = 0.01  # noise variances: a refit that gains less a row would leave the same rows odd
SAME_CORRELATION = 1.5  # ratio; a smaller change is not worth tuning the prior again
MUCH_SMOOTHER = 2  # rungs above the evidence's choice, which show that it understated the noise
LEAST_THINNED_ROWS = 3000  # to choose a prior on
SUMMED, TUNED, VALIDATED = 0.55, 0.85, 0.97  # rough shares of the work, for progress


class Solution(NamedTuple):
    parameters: Floats  # as in `basis.design`
    strengths: Floats
    noise: float  # the residuals' variance
    correlation: float
    information: Information | None  # None where the output has more than MAX_DENSE_SIZE parameters
    amplitude: float  # in which the prior's variances are


class Outcome(NamedTuple):
    solution: Solution
    weight: Floats
    held_out_rms: float
    held_out_r2: float
    converged: bool


def fit_output(problem: Problem, advance: Callable[[float], None], stride: int = 1) -> Outcome:
    """A filter has left so little between every `stride`-th row that those may stand for all."""
    scattered, stride = is_scattered(problem), min(stride, len(problem.x) // LEAST_THINNED_ROWS)
    screen = Screen(problem, scattered)
    if stride > 1 and not prefers_dense(problem, scattered):
        tuned = fit_output(problem.thinned(stride), lambda share: advance(TUNED * share))
        return _fit_as_tuned(problem, screen, tuned, stride)
    weight = screen.before_fitting()
    problem.set_amplitude(weight)
    fold, folds = deal_folds(len(weight)), folds_needed(len(weight), scattered)
    dense = DenseSolver(problem, fold, folds, lambda share: advance(SUMMED * share))
    solver: Solver = dense
    if not prefers_dense(problem, scattered):
        solver = IterativeSolver(problem, fold, lambda share: advance(TUNED * share))
    solver.reweigh(weight)
    smoothing, weight = _tune(solver, screen, weight)
    advance(TUNED)
    rms = r2 = np.nan
    held = (fold < folds) & (weight > 0)
    if solver.count > 1 and held.any():
        smoothing, misfit = _validate(solver, smoothing, weight, folds)
        rms, deviation = problem.amplitude * np.sqrt(misfit / held.sum()), problem.target.std(where=held)
        r2 = 1 - (rms / deviation) ** 2 if deviation else float(misfit <= MIN_NOISE * held.sum())
    advance(VALIDATED)
    parameters = solver.optimum(smoothing.strengths, smoothing.ridge)
    information = dense.information if problem.small else None
    noise = smoothing.noise * problem.amplitude**2
    solution = Solution(parameters, smoothing.strengths, noise, smoothing.correlation, information, problem.amplitude)
    return Outcome(solution, weight, rms, r2, solver.converged)


def _fit_as_tuned(problem: Problem, screen: Screen, tuned: Outcome, stride: int) -> Outcome:
    """The optimum of all rows, under the prior that was chosen on some. That takes one solve in place of fifty."""
    thin = tuned.solution
    problem.amplitude, correlated = thin.amplitude, thin.correlation * stride
    residuals = problem.target - problem.features.values(thin.parameters, problem.x)
    deviation = float(problem.target[::stride].std(where=tuned.weight > 0)) or thin.amplitude
    weight = screen.after_fitting(residuals, lambda: thin.parameters, deviation)
    # What was a spike among the thinned rows is a hump among all, which the screen takes as real. The prior does not.
    beside_rejected = np.interp(np.arange(len(weight)) / stride, np.arange(len(tuned.weight)), tuned.weight) < 1
    weight[beside_rejected & (np.abs(residuals) > LIMIT * np.sqrt(thin.noise))] = 0
    solver = IterativeSolver(problem, deal_folds(len(weight)), lambda _: None, coupled=True)
    solver.reweigh(weight)
    parameters = solver.optimum(thin.strengths, correlated * thin.noise / thin.amplitude**2)
    solution = thin._replace(parameters=parameters, correlation=correlated)
    return tuned._replace(solution=solution, weight=weight, converged=solver.converged)


def _tune(solver: Solver, screen: Screen, weight: Floats) -> tuple[Smoothing, Floats]:
    """Alternate between the prior, which needs clean rows, and the rows' weights and correlation, which need a fit."""
    problem = solver.problem
    smoothing, modes = climb_evidence(solver, first_smoothing(problem.prior))
    for _ in range(MAX_SCREENINGS):
        residuals = solver.residuals(modes)
        deviation = float(problem.target.std(where=weight > 0)) or problem.amplitude
        before, weight = weight, screen.after_fitting(residuals, partial(problem.parameters, modes), deviation)
        measured = _correlation(problem, smoothing, residuals, weight)
        drift = max(measured / smoothing.correlation, smoothing.correlation / measured)
        smoothing = smoothing._replace(correlation=measured)
        if not np.array_equal(before, weight):
            unit = problem.amplitude
            problem.set_amplitude(weight)
            modes = modes * (unit / problem.amplitude)
            solver.reweigh(weight)
        elif drift < SAME_CORRELATION:
            break
        stale = solver.misfit(modes)
        smoothing, modes = climb_evidence(solver, smoothing)
        if abs(stale - solver.misfit(modes)) < UNMOVED * smoothing.noise * solver.count:
            break
    return smoothing, weight


def _validate(solver: Solver, smoothing: Smoothing, weight: Floats, folds: int) -> tuple[Smoothing, float]:
    """The smoothing that predicts held-out blocks best, and their misfit."""
    ladder = Ladder(solver, smoothing, folds)
    if (rung := ladder.best()) >= MUCH_SMOOTHER and smoothing.correlation > SAME_CORRELATION:
        # The evidence took correlated noise for signal, which also hid some of that noise. Measure it again.
        modes = solver.modes(ladder.strengths(rung), smoothing.ridge)
        measured = _correlation(solver.problem, smoothing, solver.residuals(modes), weight)
        noise = max(smoothing.noise, solver.misfit(modes) / solver.count)
        smoothing = smoothing._replace(noise=noise, correlation=max(measured, smoothing.correlation))
        ladder = Ladder(solver, smoothing, folds)
        rung = ladder.best()
    return smoothing._replace(strengths=ladder.strengths(rung)), ladder.held_out(rung)


def _correlation(problem: Problem, smoothing: Smoothing, residuals: Floats, weight: Floats) -> float:
    if smoothing.noise <= MIN_NOISE:
        return 1.0  # residuals as small as rounding tell nothing about the noise
    residuals[weight == 0] = 0
    return correlation(problem, residuals, weight)
