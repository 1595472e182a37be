"""Fits every output of a model to conditioned samples."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Flags, Floats, Ints
from loftline.basis.design import Design
from loftline.basis.layout import Layout
from loftline.errors import InputError
from loftline.fit.cost import refuse_too_large, useful_threads
from loftline.fit.output import Solution, fit_output
from loftline.fit.problem import Problem
from loftline.fit.workers import Progress, for_each_output
from loftline.optimum.blas_threads import one_blas_thread
from loftline.optimum.information import Samples

LEAST_SERIES_ROWS = 100  # fewer say too little about their noise and timing
ROWS_A_PERIOD = 4  # of the cut-off: twice what the band needs, as the filter is not sharp
SPOILT_BY_NAN = ". In a filter, each NaN also spoils the rows after it, so interpolate an output that is sampled slowly"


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
    rejected: Flags  # (rows, outputs): measured, but given no weight


def as_series(
    rows: tuple[Floats, Floats, Floats | None], fitted_times: Floats, fitted: Fitted
) -> tuple[Floats, Floats, Floats] | None:
    """These less filtered rows, without what the fit rejected. None if they are too few to be a time series."""
    x, y, t = rows
    if t is None or np.count_nonzero(np.diff(t) > 0) < LEAST_SERIES_ROWS:
        return None
    if len(t) == len(fitted_times):
        rejected = fitted.rejected
    else:  # flights may overlap in time, so each row is placed by the flight time before it
        elapsed, earlier = (np.cumsum(np.diff(times, prepend=times[0]).clip(0)) for times in (t, fitted_times))
        nearest = np.searchsorted(earlier, elapsed * earlier[-1] / elapsed[-1]).clip(max=len(earlier) - 1)
        rejected = fitted.rejected[nearest]
    y = np.where(rejected, np.nan, y)
    kept = ~np.isnan(y).all(axis=1)
    return x[kept], y[kept], t[kept]


def _oversampling(layout: Layout, t: Floats | None) -> int:
    """How many rows there are for each one that the low-pass filter's band needs."""
    cutoff, steps = layout.spec.conditioning.cutoff_hz, np.diff(t) if t is not None else np.zeros(0)
    if not (cutoff and (steps > 0).any()):
        return 1
    return max(int(min(1 / (ROWS_A_PERIOD * cutoff * np.median(steps[steps > 0])), len(steps))), 1)


def fit_samples(
    layout: Layout, design: Design, x: Floats, y: Floats, t: Floats | None = None, progress: Progress | None = None
) -> Fitted:
    """The rows are in time order."""
    if not len(x):
        raise InputError("fit needs at least one row, and none was given or left after conditioning")
    refuse_too_large(layout, len(x))
    outputs, measured = y.shape[1], ~np.isnan(y)
    for name, column in zip(layout.spec.output_names, measured.T, strict=True):
        if not column.any():
            advice = SPOILT_BY_NAN if layout.spec.filtered else ""
            raise InputError(
                f"{name} is NaN, which means not measured, in every row that is left after conditioning{advice}"
            )
    origin = np.array([np.median(column[own]) for column, own in zip(y.T, measured.T, strict=True)])
    samples = Samples(x, np.where(measured, y - origin, 0.0), np.zeros_like(y), np.ones((1, outputs, x.shape[1])))

    def fit(output: int, advance: Progress) -> tuple[Solution, tuple[object, ...]]:
        rows = slice(None) if measured[:, output].all() else measured[:, output]
        problem = Problem(layout, design, output, x[rows], samples.target[rows, output])
        stride = _oversampling(layout, None if t is None else t[rows])
        solution, weight, rms, r2, converged = fit_output(problem, advance, stride)
        samples.weight[rows, output] = weight
        return solution, (rms, r2, len(weight) - np.count_nonzero(weight), solution.correlation, converged)

    with one_blas_thread:
        solutions, figures = zip(*for_each_output(fit, outputs, useful_threads(layout, len(x)), progress), strict=True)
    report = FitReport(len(x), *map(np.array, zip(*figures, strict=True)))
    return Fitted(origin, samples, list(solutions), report, measured & (samples.weight == 0))
