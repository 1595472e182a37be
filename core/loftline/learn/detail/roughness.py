"""The detail's penalty: its coefficients shrink towards zero, and their second differences shrink faster.

Like weight decay, it is applied apart from ADAM's steps: before each pass, by as much as it would have acted over the
steps since the last one. It eases along an axis where a cell already bends much, so that a stall can stay sharp.
"""

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.basis.layout import Layout
from loftline.dab import Plan
from loftline.dab.plan import LOCAL_STRIDE, ORDER
from loftline.jit import inline, kernel
from loftline.learn import tuning

RIDGE, ROUGHNESS, TAIL = range(3)  # how far each part of the penalty is to act on a cell, and what lifts the second


def stiffness(layout: Layout) -> Floats:
    """By cell and axis: one squared second difference's share of ∫ f''², with the ranges scaled to 1."""
    rank = max((len(placed.term.axes) for placed in layout.terms), default=0)
    table = np.zeros((layout.cells, rank))
    for placed in layout.terms:
        axes = placed.term.axes
        widths = np.meshgrid(*(np.diff(a.knots) / (a.knots[-1] - a.knots[0]) for a in axes), indexing="ij")
        volume = np.prod(widths, axis=0) * tuning.ROUGHNESS_PER_AXIS ** max(len(axes) - 2, 0)
        for k, axis in enumerate(axes):
            differences = placed.term.block * max(axis.order - 2, 1) / axis.order
            bending = (axis.degree * (axis.degree - 1) / widths[k] ** 2) ** 2
            table[placed.cell_span, k] = (volume * bending / differences).ravel()
    return table


@inline
def block_of(plan: Plan, cell: int) -> tuple[int, int]:
    """Where a cell's local coefficients start and end."""
    spline = plan.splines[plan.spline_of_cell[cell]]
    start = spline.local_offset + (cell - spline.first_cell) * spline.block
    return start, start + spline.block


@kernel
def penalise(plan: Plan, stiffness: Floats, cells: Ints, amounts: Floats, local: Floats) -> None:
    """`amounts` has a row for each of the cells. The steps are implicit, so no amount is too large."""
    for number, cell in enumerate(cells):
        spline, (start, end) = plan.splines[plan.spline_of_cell[cell]], block_of(plan, cell)
        coefficients, kept = local[start:end], 1.0 / (1.0 + amounts[number, RIDGE])
        for j in range(len(coefficients)):
            coefficients[j] *= kept
        for k in range(spline.rank):
            order, stride = spline.axes[k, ORDER], spline.axes[k, LOCAL_STRIDE]
            lift = 1.0 + amounts[number, TAIL] * stiffness[cell, k] * _shrink(coefficients, order, stride, 0.0)
            amount = kept * amounts[number, ROUGHNESS] * stiffness[cell, k] / lift
            _shrink(coefficients, order, stride, amount / (1 + 6 * amount))


@kernel
def _shrink(coefficients: Floats, order: int, stride: int, amount: float) -> float:
    """Each second difference in turn; an `amount` of 1/6 would remove it. Returns the sum of their squares."""
    squares = 0.0
    for line in range(0, len(coefficients), order * stride):
        for k in range(order - 2):
            below = coefficients[line + k * stride :]
            middle, above = below[stride:], below[2 * stride :]
            for j in range(stride):
                bend = below[j] - 2 * middle[j] + above[j]
                squares += bend * bend
                below[j] -= amount * bend
                middle[j] += 2 * amount * bend
                above[j] -= amount * bend
    return squares
