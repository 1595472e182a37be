"""Cubic C1 vertices in one and two dimensions, held in registers. Most flight models consist of these."""

from numpy import uint64

from loftline.arrays import Floats
from loftline.dab.indices import peel
from loftline.dab.line import join, split
from loftline.dab.plan import CELLS, FIRST_KNOT, REDUCED_STRIDE, Spline
from loftline.jit import inline

Pair = tuple[float, float]
Knot = tuple[bool, bool, float, float]  # whether there is a cell below and above, and their relative widths


@inline
def project_curve(
    spline: Spline, widths: Floats, i: int, local: Floats, weights: Floats, reduced: Floats, feed_back: bool
) -> None:
    low, high, knot = _neighbours(spline, widths, 0, i)
    left, right = spline["local_offset"] + 4 * low + 2, spline["local_offset"] + 4 * high
    left_weight, right_weight = _pair(weights, spline["first_cell"] + low, high - low)
    c = _join(knot, left_weight, right_weight, _pair(local, left, 1), _pair(local, right, 1))
    _put(reduced, spline["offset"] + 2 * i, 1, c)
    if feed_back:
        _put_line(local, left, right, 1, knot, c)


@inline
def project_surface(
    spline: Spline, widths: Floats, vertex: int, local: Floats, weights: Floats, reduced: Floats, feed_back: bool
) -> None:
    columns = spline["axes"][1, CELLS]
    i, j = peel(vertex, columns + 1)
    low, high, down = _neighbours(spline, widths, 0, i)
    west, east, across = _neighbours(spline, widths, 1, j)
    below = (high - low) * columns  # from a cell to the next one along the first axis

    # The two columns of coefficients on each side of the second axis's knot, reduced along the first axis.
    west_top = spline["local_offset"] + 16 * (low * columns + west) + 10
    east_top = spline["local_offset"] + 16 * (low * columns + east) + 8
    gap = 16 * below - 8
    wt, wb = _pair(weights, spline["first_cell"] + low * columns + west, below)
    et, eb = _pair(weights, spline["first_cell"] + low * columns + east, below)
    w0 = _join(down, wt, wb, _pair(local, west_top, 4), _pair(local, west_top + gap, 4))
    w1 = _join(down, wt, wb, _pair(local, west_top + 1, 4), _pair(local, west_top + gap + 1, 4))
    e0 = _join(down, et, eb, _pair(local, east_top, 4), _pair(local, east_top + gap, 4))
    e1 = _join(down, et, eb, _pair(local, east_top + 1, 4), _pair(local, east_top + gap + 1, 4))

    # At a boundary both sums count their one cell twice, which leaves their ratio as it is.
    top = _join(across, wt + wb, et + eb, (w0[0], w1[0]), (e0[0], e1[0]))
    bottom = _join(across, wt + wb, et + eb, (w0[1], w1[1]), (e0[1], e1[1]))
    stride = spline["axes"][0, REDUCED_STRIDE]
    at = spline["offset"] + 2 * i * stride + 2 * j
    _put(reduced, at, 1, top)
    _put(reduced, at + stride, 1, bottom)
    if feed_back:
        middle = _at_knot(across, top), _at_knot(across, bottom)
        if across[0]:
            _put_line(local, west_top, west_top + gap, 4, down, (top[0], bottom[0]))
            _put_line(local, west_top + 1, west_top + gap + 1, 4, down, middle)
        if across[1]:
            _put_line(local, east_top, east_top + gap, 4, down, middle)
            _put_line(local, east_top + 1, east_top + gap + 1, 4, down, (top[1], bottom[1]))


@inline
def _neighbours(spline: Spline, widths: Floats, k: int, i: int) -> tuple[int, int, Knot]:
    """The cells below and above knot i of axis k. At a boundary, both are the one cell there."""
    cells, row = spline["axes"][k, CELLS], uint64(spline["axes"][k, FIRST_KNOT] + i)
    return max(i - 1, 0), min(i, cells - 1), (i > 0, i < cells, widths[row, 0], widths[row, 1])


@inline
def _join(knot: Knot, left_weight: float, right_weight: float, left: Pair, right: Pair) -> Pair:
    if not knot[0]:
        return right
    if not knot[1]:
        return left
    sides = (left[1], left[0], 0.0, 0.0), (right[0], right[1], 0.0, 0.0)
    c = join(2, knot[2], knot[3], left_weight, right_weight, sides[0], sides[1])
    return c[0], c[1]


@inline
def _at_knot(knot: Knot, c: Pair) -> float:
    return split(2, knot[2], knot[3], (c[0], c[1], 0.0, 0.0))[0][0]


@inline
def _put_line(local: Floats, left: int, right: int, stride: int, knot: Knot, c: Pair) -> None:
    middle = _at_knot(knot, c)
    if knot[0]:
        _put(local, left, stride, (c[0], middle))
    if knot[1]:
        _put(local, right, stride, (middle, c[1]))


@inline
def _pair(source: Floats, at: int, stride: int) -> Pair:
    return source[uint64(at)], source[uint64(at + stride)]


@inline
def _put(target: Floats, at: int, stride: int, values: Pair) -> None:
    target[uint64(at)], target[uint64(at + stride)] = values
