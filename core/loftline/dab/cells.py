"""From B-spline coefficients back to the Bernstein coefficients of chosen cells."""

from loftline.arrays import Floats, Ints
from loftline.dab.indices import peel
from loftline.dab.line import split
from loftline.dab.plan import CELLS, FIRST_KNOT, LOCAL_STRIDE, ORDER, REDUCED_STRIDE, SHARED, Plan
from loftline.dab.strided import copy, read, write
from loftline.jit import inline, kernel


@kernel
def expand_cells(plan: Plan, reduced: Floats, cells: Ints, local: Floats) -> None:
    """Set `local` to E c in these cells."""
    for cell in cells:
        spline = plan.splines[plan.spline_of_cell[cell]]
        axes, rank, block = spline["axes"], spline["rank"], spline["block"]
        own = cell - spline["first_cell"]
        start = spline["local_offset"] + own * block
        rest, window = own, spline["offset"]
        for k in range(rank - 1, -1, -1):
            rest, position = peel(rest, axes[k, CELLS])
            window += position * (axes[k, ORDER] - axes[k, SHARED]) * axes[k, REDUCED_STRIDE]
        run = axes[rank - 1, ORDER] if rank else 1
        for row in range(block // run):
            rest, at = row, window
            for k in range(rank - 2, -1, -1):
                rest, index = peel(rest, axes[k, ORDER])
                at += index * axes[k, REDUCED_STRIDE]
            copy(reduced, at, 1, local, start + row * run, 1, run)
        for k in range(rank - 1, -1, -1):
            own, position = peel(own, axes[k, CELLS])
            _extract_axis(axes[k], plan.widths, axes[k, FIRST_KNOT] + position, local, start, block)


@inline
def _extract_axis(axis: Ints, widths: Floats, knot: int, local: Floats, start: int, block: int) -> None:
    order, shared, stride = axis[ORDER], axis[SHARED], axis[LOCAL_STRIDE]
    for slab in range(start, start + block, order * stride):
        for first in range(slab, slab + stride):
            last = first + (order - 1) * stride
            lower, upper = read(local, first, stride, shared), read(local, last - (shared - 1) * stride, stride, shared)
            write(local, first, stride, shared, split(shared, widths[knot, 0], widths[knot, 1], lower)[1])
            write(local, last, -stride, shared, split(shared, widths[knot + 1, 0], widths[knot + 1, 1], upper)[0])
