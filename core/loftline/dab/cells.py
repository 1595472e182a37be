"""From B-spline coefficients back to the Bernstein coefficients of chosen cells."""

from loftline import simd
from loftline.arrays import Floats, Ints
from loftline.dab.cubic import knot_blend
from loftline.dab.indices import peel
from loftline.dab.line import split
from loftline.dab.plan import CELLS, FIRST_KNOT, LOCAL_STRIDE, ORDER, REDUCED_STRIDE, SHARED, Plan, Spline
from loftline.dab.strided import copy, read, write
from loftline.jit import inline, kernel
from loftline.simd import Pointer, load, splat, store


@kernel
def expand_cells(plan: Plan, reduced: Floats, cells: Ints, local: Floats) -> None:
    """Set `local` to E c in these cells."""
    for cell in cells:
        spline = plan.splines[plan.spline_of_cell[cell]]
        axes, rank, block = spline["axes"], spline["rank"], spline["block"]
        own = cell - spline["first_cell"]
        start = spline["local_offset"] + own * block
        if spline["cubic"] and 0 < rank <= 2:
            _expand_small(spline, plan.widths, own, simd.start(reduced) + spline["offset"], simd.start(local) + start)
            continue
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
def _expand_small(spline: Spline, widths: Floats, cell: int, reduced: Pointer, to: Pointer) -> None:
    """A cubic curve's or surface's cell. Only the first and last of a line differ from its B-spline coefficients."""
    axes, last, stride = spline["axes"], spline["rank"] - 1, spline["axes"][0, REDUCED_STRIDE]
    row, column = peel(cell, axes[last, CELLS])
    at = reduced + 2 * (row * stride + column)
    if last:
        p, q = knot_blend(widths, axes[0, FIRST_KNOT] + row)
        r, s = knot_blend(widths, axes[0, FIRST_KNOT] + row + 1)
        a, b, c, d = load(at), load(at + stride), load(at + 2 * stride), load(at + 3 * stride)
        store(to, splat(p) * a + splat(q) * b)
        store(to + 4, b)
        store(to + 8, c)
        store(to + 12, splat(r) * c + splat(s) * d)
    else:
        store(to, load(at))
    knot = axes[last, FIRST_KNOT] + column
    (p, q), (r, s) = knot_blend(widths, knot), knot_blend(widths, knot + 1)
    for k in range(0, spline["block"], 4):
        to[k], to[k + 3] = p * to[k] + q * to[k + 1], r * to[k + 2] + s * to[k + 3]


@inline
def _extract_axis(axis: Ints, widths: Floats, knot: int, local: Floats, start: int, block: int) -> None:
    order, shared, stride = axis[ORDER], axis[SHARED], axis[LOCAL_STRIDE]
    for slab in range(start, start + block, order * stride):
        for first in range(slab, slab + stride):
            last = first + (order - 1) * stride
            lower, upper = read(local, first, stride, shared), read(local, last - (shared - 1) * stride, stride, shared)
            write(local, first, stride, shared, split(shared, widths[knot, 0], widths[knot, 1], lower)[1])
            write(local, last, -stride, shared, split(shared, widths[knot + 1, 0], widths[knot + 1, 1], upper)[0])
