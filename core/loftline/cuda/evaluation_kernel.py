"""Values and Jacobians on the GPU, a thread to a point."""

import math

import numpy as np
from numba import cuda

from loftline.arrays import MAX_MAGNITUDE
from loftline.basis.tables import MAX_ORDER
from loftline.cuda import DeviceArray
from loftline.cuda.evaluation_tables import (
    CELLS,
    CENTRE,
    CUBIC,
    FIRST_AXIS,
    FIRST_KNOT,
    FIRST_MULTIPLIER,
    HIGH,
    INPUT,
    LOW,
    MULTIPLIERS,
    NEUTRAL,
    OFFSET,
    ORDER,
    PINNED,
    RANK,
    STEP,
    STRIDE,
)  # fmt: skip
from loftline.cuda.jit import FLOAT, gpu_helper, gpu_kernel
from loftline.dab.line import Four
from loftline.spec.limits import MAX_INPUTS, MAX_SPLINE_INPUTS

SUMS = MAX_SPLINE_INPUTS + 1  # a value and its derivatives

Bases = tuple[DeviceArray, ...]  # ranges, axes, knots, polynomials
Position = tuple[int, int, float, float]  # first coefficient, row of polynomials, from the middle, beyond the range


@gpu_kernel
def evaluate_points(
    ranges: DeviceArray, first_piece: DeviceArray, pieces: DeviceArray, axes: DeviceArray, multipliers: DeviceArray,
    knots: DeviceArray, polynomials: DeviceArray, coefficients: DeviceArray, affine: DeviceArray, weights: DeviceArray,
    x: DeviceArray, value: DeviceArray, jacobian: DeviceArray, inside: DeviceArray, spoilt: DeviceArray,
) -> None:  # fmt: skip
    """A point that the CPU would refuse, or a result that is not finite, sets `spoilt`."""
    bases, inputs = (ranges, axes, knots, polynomials), x.shape[1]
    gradient = cuda.local.array(MAX_INPUTS, FLOAT)
    for row in range(cuda.grid(1), x.shape[0], cuda.gridsize(1)):
        point, within, sound = x[row], True, True
        for i in range(inputs):
            within &= ranges[i, LOW] <= point[i] <= ranges[i, HIGH]
            sound &= abs(point[i]) <= MAX_MAGNITUDE
        inside[row] = within
        for output in range(affine.shape[0]):
            total = affine[output, 0]
            for i in range(inputs):
                gradient[i] = affine[output, 1 + i]
                total += gradient[i] * (point[i] - ranges[i, CENTRE])
            for number in range(first_piece[output], first_piece[output + 1]):
                if weights[number] != 0:
                    total += _piece(bases, pieces[number], multipliers, weights[number], coefficients, point, gradient)
            value[row, output] = total
            sound &= math.isfinite(total)
            for i in range(inputs):
                jacobian[row, output, i] = gradient[i]
                sound &= math.isfinite(gradient[i])
        if not sound:
            spoilt[0] = 1


@gpu_helper
def _piece(
    bases: Bases, piece: DeviceArray, multipliers: DeviceArray, weight: float,
    coefficients: DeviceArray, point: DeviceArray, gradient: DeviceArray,
) -> float:  # fmt: skip
    """Return a piece's value, and add its derivatives to `gradient`. The two splines below do the same."""
    first, end, factor = piece[FIRST_MULTIPLIER], piece[FIRST_MULTIPLIER] + piece[MULTIPLIERS], weight
    for m in range(first, end):
        factor *= point[multipliers[m]]
    if piece[RANK] == 0:
        spline = coefficients[piece[OFFSET]]
    elif piece[CUBIC]:
        spline = _cubic_spline(bases, piece, factor, coefficients, point, gradient)
    else:
        spline = _any_spline(bases, piece, factor, coefficients, point, gradient)
    for along in range(first, end):
        part = weight * spline
        for m in range(first, end):
            part *= 1.0 if m == along else point[multipliers[m]]
        gradient[multipliers[along]] += part
    return float(factor * spline)


@gpu_helper
def _cubic_spline(
    bases: Bases,
    piece: DeviceArray,
    factor: float,
    coefficients: DeviceArray,
    point: DeviceArray,
    gradient: DeviceArray,
) -> float:
    """Up to three cubic axes, in registers. A missing leading axis is one B-spline that is 1 everywhere."""
    axes, rank, last = bases[1], piece[RANK], piece[FIRST_AXIS] + piece[RANK] - 1
    first, w, dw = _cubic_basis(bases, last, point)
    first += piece[OFFSET]
    u = v = (1.0, 0.0, 0.0, 0.0)
    du = dv = (0.0, 0.0, 0.0, 0.0)
    plane_stride = row_stride = 0
    if rank > 1:
        start, v, dv = _cubic_basis(bases, last - 1, point)
        first, row_stride = first + start, axes[last - 1, STRIDE]
    if rank > 2:
        start, u, du = _cubic_basis(bases, last - 2, point)
        first, plane_stride = first + start, axes[last - 2, STRIDE]
    total = along_u = along_v = along_w = 0.0
    for i in range(4):
        if i == 0 or rank > 2:
            plane = plane_v = plane_w = 0.0
            for j in range(4):
                if j == 0 or rank > 1:
                    at = first + i * plane_stride + j * row_stride
                    c0, c1, c2, c3 = coefficients[at], coefficients[at + 1], coefficients[at + 2], coefficients[at + 3]
                    row = c0 * w[0] + c1 * w[1] + c2 * w[2] + c3 * w[3]
                    plane += v[j] * row
                    plane_v += dv[j] * row
                    plane_w += v[j] * (c0 * dw[0] + c1 * dw[1] + c2 * dw[2] + c3 * dw[3])
            total += u[i] * plane
            along_u += du[i] * plane
            along_v += u[i] * plane_v
            along_w += u[i] * plane_w
    gradient[axes[last, INPUT]] += factor * along_w
    if rank > 1:
        gradient[axes[last - 1, INPUT]] += factor * along_v
    if rank > 2:
        gradient[axes[last - 2, INPUT]] += factor * along_u
    return total


@gpu_helper
def _any_spline(
    bases: Bases,
    piece: DeviceArray,
    factor: float,
    coefficients: DeviceArray,
    point: DeviceArray,
    gradient: DeviceArray,
) -> float:
    axes, rank, first, at = bases[1], piece[RANK], piece[FIRST_AXIS], piece[OFFSET]
    basis = cuda.local.array((MAX_SPLINE_INPUTS, MAX_ORDER, 2), FLOAT)
    digits = cuda.local.array(MAX_SPLINE_INPUTS, np.int64)
    # Row k is the running sum over axis k: its value, then its derivatives along the axes from the last back to k.
    sums = cuda.local.array((SUMS, SUMS), FLOAT)
    for k in range(rank):
        position = _locate(bases, first + k, point)
        at += position[0]
        digits[k] = 0
        for j in range(axes[first + k, ORDER]):
            basis[k, j, 0], basis[k, j, 1] = _b_spline(bases, first + k, position, axes[first + k, ORDER], j)
    k = rank - 1
    while k >= 0:
        if k == rank - 1:
            sums[rank, 0] = coefficients[at]
        digit, deeper = digits[k], rank - k
        for column in range(deeper):
            sums[k, column] = (sums[k, column] if digit else 0.0) + basis[k, digit, 0] * sums[k + 1, column]
        sums[k, deeper] = (sums[k, deeper] if digit else 0.0) + basis[k, digit, 1] * sums[k + 1, 0]
        if digit + 1 < axes[first + k, ORDER]:
            digits[k], at, k = digit + 1, at + axes[first + k, STRIDE], rank - 1
        else:
            digits[k] = 0
            at, k = at - digit * axes[first + k, STRIDE], k - 1
    for k in range(rank):
        gradient[axes[first + k, INPUT]] += factor * sums[0, rank - k]
    return float(sums[0, 0])


@gpu_helper
def _cubic_basis(bases: Bases, axis: int, point: DeviceArray) -> tuple[int, Four, Four]:
    position = _locate(bases, axis, point)
    a, b = _b_spline(bases, axis, position, 4, 0), _b_spline(bases, axis, position, 4, 1)
    c, d = _b_spline(bases, axis, position, 4, 2), _b_spline(bases, axis, position, 4, 3)
    return position[0], (a[0], b[0], c[0], d[0]), (a[1], b[1], c[1], d[1])


@gpu_helper
def _locate(bases: Bases, axis: int, point: DeviceArray) -> Position:
    ranges, axes, knots, _ = bases
    x = ranges[axes[axis, INPUT], NEUTRAL] if axes[axis, PINNED] else point[axes[axis, INPUT]]
    first = knot = axes[axis, FIRST_KNOT]
    remaining = axes[axis, CELLS]
    near = min(max(x, knots[first]), knots[first + remaining])
    while remaining > 1:
        half = remaining >> 1
        knot += half if knots[knot + half] <= near else 0
        remaining -= half
    start = (knot - first) * axes[axis, STEP] * axes[axis, STRIDE]
    return start, knot, near - (knots[knot] + knots[knot + 1]) / 2, x - near


@gpu_helper
def _b_spline(bases: Bases, axis: int, position: Position, order: int, j: int) -> tuple[float, float]:
    """One B-spline and its derivative, by Horner's rule. Beyond the range it goes on along its tangent."""
    _, axes, _, polynomials = bases
    _, knot, offset, beyond = position
    value, slope = polynomials[knot, order - 1, j], 0.0
    for power in range(order - 2, -1, -1):
        value, slope = value * offset + polynomials[knot, power, j], slope * offset + value
    return value + slope * beyond, 0.0 if axes[axis, PINNED] else slope
