"""Which vertices a cell touches, and which coefficients a vertex owns."""

from typing import Any

from numpy import int64, uint32, uint64

from loftline.arrays import Flags, Ints
from loftline.dab.plan import CELL_STRIDE, CELLS, LOWER, ORDER, REDUCED_STRIDE, SHARED, Plan
from loftline.jit import inline, kernel

Line = tuple[int, int, int]  # a vertex's coefficients below the knot, above it, and shared (none at a boundary)

# Kernels branch on this and pass it on as a constant, so that the compiler vectorises the usual case.
CUBIC_LINE = (2, 2, 2)


@inline
def peel(number: int, base: int) -> tuple[int, int]:
    """`divmod` for cell and vertex numbers, by one short unsigned division."""
    quotient: Any = int64(uint32(number) // uint32(base))
    return quotient, number - quotient * base


@inline
def rows_at(axis: Ints, knot: int) -> tuple[int, int]:
    """How many Bernstein coefficients of a line the vertex at this knot owns, in the cells below and above it."""
    return axis[ORDER] - axis[LOWER] if knot > 0 else 0, axis[LOWER] if knot < axis[CELLS] else 0


@inline
def line_at(axis: Ints, knot: int) -> Line:
    left, right = rows_at(axis, knot)
    return left, right, axis[SHARED] if left and right else 0


@inline
def reduced_at(axis: Ints, knot: int) -> tuple[int, int]:
    """The first of the B-spline coefficients of a line that the vertex at this knot owns, and their number."""
    left, right, shared = line_at(axis, knot)
    first = (knot - 1) * (axis[ORDER] - axis[SHARED]) + axis[LOWER] if left else 0
    return first, left + right - shared


@inline
def repeat_shifted(table: Ints, start: int, size: int, row: int, shift: int) -> None:
    """Fill one row of a table that grows an axis at a time: its first `size` entries, each plus `shift`."""
    for i in range(size):
        table[uint64(start + row * size + i)] = table[uint64(start + i)] + shift


@inline
def list_coefficients(axes: Ints, rank: int, offset: int, vertex: int, out: Ints, start: int) -> int:
    """Write the indices of a vertex's B-spline coefficients from `out[start]`, in C order, and count them."""
    size, base = 1, offset
    out[start] = 0
    for k in range(rank - 1, -1, -1):
        axis = axes[k]
        vertex, knot = peel(vertex, axis[CELLS] + 1)
        first, count = reduced_at(axis, knot)
        base += first * axis[REDUCED_STRIDE]
        for row in range(1, count):
            repeat_shifted(out, start, size, row, row * axis[REDUCED_STRIDE])
        size *= count
    for i in range(size):
        out[uint64(start + i)] += base
    return size


@kernel
def coefficients_of_vertices(plan: Plan, vertices: Ints, out: Ints) -> int:
    """Write the indices in `reduced` that these vertices own, and count them."""
    count = 0
    for vertex in vertices:
        spline = plan.splines[plan.spline_of_vertex[vertex]]
        own = vertex - spline["first_vertex"]
        count += list_coefficients(spline["axes"], spline["rank"], spline["offset"], own, out, count)
    return count


@kernel
def vertices_of_cells(plan: Plan, cells: Ints, seen: Flags, out: Ints) -> int:
    """Write the distinct vertices of these cells, and count them. `seen` has a False a vertex, and is left so."""
    count = 0
    for cell in cells:
        spline = plan.splines[plan.spline_of_cell[cell]]
        axes, rank = spline["axes"], spline["rank"]
        rest, vertex, stride = cell - spline["first_cell"], spline["first_vertex"], 1
        for k in range(rank - 1, -1, -1):
            rest, position = peel(rest, axes[k, CELLS])
            vertex += position * stride
            stride *= axes[k, CELLS] + 1
        for corner in range(1 << rank):
            if not seen[vertex]:
                seen[vertex] = True
                out[count] = vertex
                count += 1
            # Count in binary, with one bit for each axis.
            k, stride = rank - 1, 1
            while corner & 1:
                vertex -= stride
                stride *= axes[k, CELLS] + 1
                corner, k = corner >> 1, k - 1
            vertex += stride
    for i in range(count):
        seen[out[i]] = False
    return count


@kernel
def cells_of_vertices(plan: Plan, vertices: Ints, seen: Flags, out: Ints) -> int:
    """Write the distinct cells around these vertices, and count them. `seen` has a False a cell, and is left so."""
    count = 0
    for vertex in vertices:
        spline = plan.splines[plan.spline_of_vertex[vertex]]
        axes, rank = spline["axes"], spline["rank"]
        for corner in range(1 << rank):
            rest, cell = vertex - spline["first_vertex"], spline["first_cell"]
            for k in range(rank - 1, -1, -1):
                rest, knot = peel(rest, axes[k, CELLS] + 1)
                cell += min(max(knot - (corner >> k & 1), 0), axes[k, CELLS] - 1) * axes[k, CELL_STRIDE]
            if not seen[cell]:
                seen[cell], out[count] = True, cell
                count += 1
    for i in range(count):
        seen[out[i]] = False
    return count
