"""Finds a sensor's bursts in raw rows. A filter would round their edges, and they would then pass for real."""

import numpy as np

from loftline.arrays import Flags, Floats
from loftline.basis.design import build_design
from loftline.basis.layout import Layout
from loftline.basis.tables import build_tables
from loftline.conditioning import Actuators
from loftline.conditioning.state import MOST_HELD
from loftline.fit.leverage import MIN_ROWS, runs
from loftline.fit.outliers import Screen
from loftline.fit.problem import Problem
from loftline.spec import Spec, linear_spec


def find_bursts(spec: Spec, x: Floats, y: Floats, t: Floats | None) -> Flags:
    """By row and output. Shorter spikes are left to the conditioning."""
    found = np.zeros(y.shape, np.bool_)
    if not spec.filtered:
        return found
    layout, positions = Layout(linear_spec(spec)), Actuators(spec).advance(x, t)
    design = build_design(layout, build_tables(layout))
    for output, column in enumerate(y.T):
        if np.count_nonzero(measured := ~np.isnan(column)) < MIN_ROWS:
            continue
        rows = slice(None) if measured.all() else measured
        problem = Problem(layout, design, output, positions[rows], column[rows] - np.median(column[rows]))
        starts, stops = runs(wild := Screen(problem, scattered=False).far_from_median())
        wild[wild] = np.repeat(stops - starts > MOST_HELD, stops - starts)
        found[rows, output] = wild
    return found
