"""Fits every output of a model to conditioned samples."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from loftline.arrays import Flags, Floats, Ints
from loftline.basis.design import Design
from loftline.basis.layout import Layout
from loftline.errors import InputError
from loftline.fit.cost import refuse_too_large
from loftline.fit.output import Solution, fit_output
from loftline.fit.problem import Problem
from loftline.optimum.blas_threads import one_blas_thread
from loftline.optimum.information import Samples

LEAST_SERIES_ROWS = 100  # fewer say too little about their noise and timing

Progress = Callable[[float], None]  # told the share of the work that is done


class FitReport(NamedTuple):
    """Each array has one entry an output. Held-out figures leave out rejected rows, and are NaN for a single row."""

    rows: int
    held_out_rms: Floats  # on blocks of time that the coefficients were not fitted to
    held_out_r2: Floats
    rejected: Ints  # spikes and wild rows, which got no weight
    correlation: Floats  # how many rows are worth one independent row
    converged: Flags  # False where conjugate gradients stopped short of the optimum


class Fitted(NamedTuple):
    origin: Floats  # (outputs): taken off y to give the samples' targets
    samples: Samples  # with the robust weights that the fit used
    solutions: list[Solution]
    report: FitReport


def as_series(
    rows: tuple[Floats, Floats, Floats | None], fitted_times: Floats, fitted: Fitted
) -> tuple[Floats, Floats, Floats] | None:
    """These less filtered rows, without what the fit rejected. None if they are too few to be a time series."""
    x, y, t = rows
    if t is None or np.count_nonzero(np.diff(t) > 0) < LEAST_SERIES_ROWS:
        return None
    if len(t) == len(fitted_times):
        rejected = fitted.samples.weight == 0
    else:  # flights may overlap in time, so each row is placed by the flight time before it
        elapsed, earlier = (np.cumsum(np.diff(times, prepend=times[0]).clip(0)) for times in (t, fitted_times))
        nearest = np.searchsorted(earlier, elapsed * earlier[-1] / elapsed[-1]).clip(max=len(earlier) - 1)
        rejected = fitted.samples.weight[nearest] == 0
    kept = ~rejected.all(axis=1)
    return x[kept], np.where(rejected, np.nan, y)[kept], t[kept]


def fit_samples(layout: Layout, design: Design, x: Floats, y: Floats, progress: Progress | None = None) -> Fitted:
    """The rows of x and y are in time order."""
    if not len(x):
        raise InputError("fit needs at least one row, and none was given or left after conditioning")
    refuse_too_large(layout, len(x))
    outputs, done = y.shape[1], 0.0

    def advance(output: int, share: float) -> None:
        nonlocal done
        if progress and (share := (output + share) / outputs) > done:
            progress(done := share)

    measured = ~np.isnan(y)
    for name, column in zip(layout.spec.output_names, measured.T, strict=True):
        if not column.any():
            raise InputError(f"{name} is NaN, which means not measured, in every row that is left after conditioning")
    origin = np.array([np.median(column[own]) for column, own in zip(y.T, measured.T, strict=True)])
    samples = Samples(x, np.where(measured, y - origin, 0.0), np.zeros_like(y), np.ones((1, outputs, x.shape[1])))
    solutions, figures = [], []
    with one_blas_thread:
        for output in range(outputs):
            rows = slice(None) if measured[:, output].all() else measured[:, output]
            problem = Problem(layout, design, output, x[rows], samples.target[rows, output])
            solution, weight, rms, r2, converged = fit_output(problem, partial(advance, output))
            samples.weight[rows, output] = weight
            solutions.append(solution)
            figures.append((rms, r2, len(weight) - np.count_nonzero(weight), solution.correlation, converged))
            advance(output, 1.0)
    return Fitted(origin, samples, solutions, FitReport(len(x), *map(np.array, zip(*figures, strict=True))))
