"""Breakpoints at which straight lines follow a model's splines to a stated tolerance."""

from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.interpolate import BSpline

from loftline.arrays import Floats
from loftline.basis.extraction import extraction, knot_vector
from loftline.errors import InputError
from loftline.export.baked import BakedTerm, sample_points
from loftline.publish import Version
from loftline.spec import Axis

# JSBSim holds a table's last value. A breakpoint this many range widths beyond each end carries the tangent there.
TANGENT_REACH = 10
MAX_TABLE_VALUES = 1 << 22  # in all tables: about 100 MB of XML
SPREAD_POINTS = 4096  # at which an output's spread is measured
# An output that varies by less than this share of its size is constant but for rounding.
ROUNDING = 1e-9


def breakpoints(version: Version, terms: list[BakedTerm], tolerance: float) -> list[list[Floats]]:
    """For each term and axis. Within the ranges, an output then errs by at most `tolerance` times its spread."""
    values = version.evaluate(sample_points(version, SPREAD_POINTS)).value
    spread = np.maximum(np.ptp(values, axis=0), ROUNDING * np.abs(values).max(axis=0))
    shares = np.bincount([b.output for b in terms], [len(b.term.axes) for b in terms]) if terms else np.empty(0)
    counts = []
    for baked in terms:
        reach = version.layout.reach[list(baked.term.multipliers)].prod()
        allowed = tolerance * spread[baked.output] / max(shares[baked.output], 1) / reach
        counts.append([_steps(baked, position, allowed) for position in range(len(baked.term.axes))])
    if (total := sum(prod(steps.sum() + 3 for steps in term) for term in counts)) > MAX_TABLE_VALUES:
        raise InputError(
            f"tables with a tolerance of {tolerance:g} would hold {total:.3g} values, and the limit is "
            f"{MAX_TABLE_VALUES:,}; raise the tolerance, or export C"
        )
    return [list(map(_divide, baked.term.axes, term)) for baked, term in zip(terms, counts, strict=True)]


def tabulate(baked: BakedTerm, grid: list[Floats]) -> Floats:
    """The term's spline at every combination of breakpoints."""
    values = baked.coefficients
    for position, (axis, points) in enumerate(zip(baked.term.axes, grid, strict=True)):
        spline = BSpline(knot_vector(axis), values, axis.degree, axis=position)
        edge = np.clip(points, axis.knots[0], axis.knots[-1])
        values = spline(edge) + spline(edge, 1) * (points - edge).reshape(-1, *[1] * (len(grid) - 1 - position))
    return values


def _steps(baked: BakedTerm, position: int, allowed: float) -> Floats:
    """How many equal steps each cell needs. A chord errs by at most step ** 2 / 8 times the second derivative, and
    that is at most degree * (degree - 1) times the largest second difference of the cell's Bernstein coefficients.
    """
    axis = baked.term.axes[position]
    lines = np.moveaxis(baked.coefficients, position, 0).reshape(axis.size, -1)
    cells = sliding_window_view(lines, axis.order, axis=0)[:: axis.step].swapaxes(1, 2)
    bend = np.abs(np.diff(extraction(axis), 2, axis=1) @ cells).max(axis=(1, 2), initial=0)
    steps: Floats = np.ceil(np.sqrt(axis.degree * (axis.degree - 1) * bend / 8 / (allowed or np.inf)))
    return np.maximum(steps, 1)


def _divide(axis: Axis, steps: Floats) -> Floats:
    low, *_, high = axis.knots
    inner = [np.linspace(axis.knots[k], axis.knots[k + 1], int(count))[:-1] for k, count in enumerate(steps + 1)]
    return np.concatenate([[low - TANGENT_REACH * (high - low)], *inner, [high, high + TANGENT_REACH * (high - low)]])
