"""Fits every output of a model to conditioned samples."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.basis.design import Design, new_row
from loftline.basis.layout import Layout
from loftline.basis.row import new_point
from loftline.optimum.information import Information, Samples, accumulate, no_information
from loftline.optimum.posterior import solve
from loftline.optimum.prior import Prior
from loftline.optimum.setting import Setting

Progress = Callable[[float], None]  # told the share of the work that is done


class FitReport(NamedTuple):
    rows: int
    held_out_rms: Floats  # (outputs)
    held_out_r2: Floats  # (outputs)


class Solution(NamedTuple):
    parameters: Floats  # as in `basis.design`
    strengths: Floats
    noise: float
    correlation: float
    information: Information | None  # None where the output has more than MAX_DENSE_SIZE parameters


class Fitted(NamedTuple):
    origin: Floats  # (outputs): taken off y to give the samples' targets
    samples: Samples  # with the robust weights that the fit used
    solutions: list[Solution]
    report: FitReport


def fit_samples(layout: Layout, design: Design, x: Floats, y: Floats, progress: Progress | None = None) -> Fitted:
    origin = np.median(y, axis=0)
    samples = Samples(x, y - origin, np.ones_like(y), np.ones((1, y.shape[1], x.shape[1])))
    solutions = []
    for output in range(y.shape[1]):
        prior = Prior(layout, output)
        information = no_information(prior.size)
        accumulate(
            design, output, samples, np.arange(len(x)), new_point(design.tables), new_row(design.tables), information
        )
        scale = float(y[:, output].std()) or 1.0
        setting = Setting(np.zeros(prior.size), scale, 1.0)
        best = solve(
            information,
            prior,
            setting,
            np.zeros(prior.strength_count),
            0.01 * scale**2,
            6,
            np.empty_like(information.gram),
        )
        solutions.append(Solution(best.mean, best.strengths, best.noise, 1.0, information))
    unknown = np.full(y.shape[1], np.nan)
    return Fitted(origin, samples, solutions, FitReport(len(x), unknown, unknown))
