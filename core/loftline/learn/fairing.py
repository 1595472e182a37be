"""ADAM's share of the roughness penalty. Without it, fine cells would fit the noise and spoil the Jacobian.

Like weight decay, it is applied apart from the steps: before each pass, every changed cell's second differences
shrink by as much as the penalty would have shrunk them over the steps since the last pass.
"""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.basis.layout import Layout
from loftline.dab import Plan
from loftline.dab.plan import LOCAL_STRIDE, ORDER
from loftline.jit import kernel
from loftline.learn.adam import Adam, spline_gain

# The penalty is this times the noise's share of the output's variance, times the integral of each squared second
# derivative over the ranges, scaled to 1.
ROUGHNESS = 0.05
ROUGHNESS_PER_AXIS = 3.0  # a factor for each axis beyond two, as samples lie ever further apart


class Fairing(NamedTuple):
    output: Ints  # (terms)
    stiffness: Floats  # (cells, axes): the penalty on one squared second difference, but for the noise's share


def new_fairing(layout: Layout) -> Fairing:
    rank = max((len(placed.term.axes) for placed in layout.terms), default=0)
    stiffness = np.zeros((layout.cells, rank))
    for placed in layout.terms:
        axes = placed.term.axes
        widths = np.meshgrid(*(np.diff(a.knots) / (a.knots[-1] - a.knots[0]) for a in axes), indexing="ij")
        volume, strength = np.prod(widths, axis=0), ROUGHNESS * ROUGHNESS_PER_AXIS ** max(len(axes) - 2, 0)
        for k, axis in enumerate(axes):
            differences = placed.term.block * max(axis.order - 2, 1) / axis.order
            bending = (axis.degree * (axis.degree - 1) / widths[k] ** 2) ** 2
            stiffness[placed.cell_span, k] = (strength * volume * bending / differences).ravel()
    return Fairing(np.array([placed.output for placed in layout.terms], np.int64), stiffness)


@kernel
def fair(
    fairing: Fairing, plan: Plan, adam: Adam, noise_shares: Floats, visits: Floats, cells: Ints, local: Floats
) -> None:
    """`noise_shares` is by output, and 0 for one that needs no fairing."""
    for cell in cells:
        term = plan.spline_of_cell[cell]
        spline, share = plan.splines[term], noise_shares[fairing.output[term]]
        steps, adam.faired[cell] = adam.steps[cell] - adam.faired[cell], adam.steps[cell]
        if share == 0.0 or steps <= 0.0:
            continue
        start = spline.local_offset + (cell - spline.first_cell) * spline.block
        coefficients = local[start : start + spline.block]
        descent = steps * spline_gain(adam, cell, share, spline.block) * share / max(visits[cell], 1.0)
        for k in range(spline.rank):
            amount = descent * fairing.stiffness[cell, k]
            _shrink(coefficients, spline.axes[k, ORDER], spline.axes[k, LOCAL_STRIDE], amount / (1 + 6 * amount))


@kernel
def _shrink(coefficients: Floats, order: int, stride: int, amount: float) -> None:
    """Each second difference in turn; an `amount` of 1/6 would remove it."""
    for line in range(0, len(coefficients), order * stride):
        for k in range(order - 2):
            below = coefficients[line + k * stride :]
            middle, above = below[stride:], below[2 * stride :]
            for j in range(stride):
                bend = amount * (below[j] - 2 * middle[j] + above[j])
                below[j] -= bend
                middle[j] += 2 * bend
                above[j] -= bend
