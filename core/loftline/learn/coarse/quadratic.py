"""The variance of a sparse row's product with the parameters, from their covariance."""

from numpy import uint64

from loftline import simd
from loftline.basis.row import Row
from loftline.jit import inline
from loftline.simd import Pointer, load, splat


@inline
def quadratic_form(matrix: Pointer, size: int, row: Row, count: int) -> float:
    """A cubic's row ends in runs of four neighbouring columns, which are taken as 4 x 4 blocks."""
    column, value, loose = row.column, simd.start(row.value), count
    while loose >= 4 and _is_run(row, loose - 4):
        loose -= 4
    total, sums = 0.0, splat(0.0)
    for i in range(loose):
        line, rest, across = matrix + column[uint64(i)] * size, 0.0, splat(0.0)
        for j in range(i + 1, loose):
            rest += value[j] * line[column[uint64(j)]]
        for j in range(loose, count, 4):
            across += load(value + j) * load(line + column[uint64(j)])
        total += value[i] * (2 * rest + value[i] * line[column[uint64(i)]])
        sums += splat(value[i]) * across
    for i in range(loose, count, 4):
        top, share = matrix + column[uint64(i)] * size, load(value + i) * splat(0.5)  # the diagonal block counts once
        at = top + column[uint64(i)]
        a, b, c, d = share * load(at), share * load(at + size), share * load(at + 2 * size), share * load(at + 3 * size)
        for j in range(i + 4, count, 4):
            at, share = top + column[uint64(j)], load(value + j)
            a, b = a + share * load(at), b + share * load(at + size)
            c, d = c + share * load(at + 2 * size), d + share * load(at + 3 * size)
        sums += a * splat(value[i]) + b * splat(value[i + 1]) + (c * splat(value[i + 2]) + d * splat(value[i + 3]))
    variance: float = total + 2 * simd.total(sums)
    return variance


@inline
def _is_run(row: Row, at: int) -> bool:
    first, column = row.column[uint64(at)], row.column
    return bool(first == column[uint64(at + 1)] - 1 == column[uint64(at + 2)] - 2 == column[uint64(at + 3)] - 3)
