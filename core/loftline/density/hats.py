"""Kernels that sum a sparse grid's basis functions over points, and evaluate their combination.

A point touches one function of each subspace. Points go in blocks, with 1-D values tabulated once a block and
products shared among sibling subspaces, so a subspace costs a point one multiplication and one look-up.
"""

import numpy as np
from numpy.typing import NDArray

from loftline.arrays import Floats, Ints
from loftline.density.grid import AXIS, EXCESS, OFFSET, PARENT
from loftline.jit import allocating_kernel, kernel

BLOCK = 128  # points; keeps the tables of a typical grid in the first-level cache

Cells = NDArray[np.uint32]  # unsigned, so that Numba does not test for a negative index


@kernel
def _tabulate(points: Floats, modified: bool, values: Floats, cells: Cells, base: Floats) -> None:
    """Each axis and level's hat as a multiple of that axis's level 1. `base` is multiplied by all of the latter."""
    for axis in range(points.shape[1]):
        if not modified:
            for p in range(len(points)):
                base[p] *= 2 * min(points[p, axis], 1 - points[p, axis])
        for k in range(values.shape[1]):
            count = 2 << k
            for p in range(len(points)):
                x = points[p, axis]
                cell = min(int(x * count), count - 1)
                position = x * count - cell
                value = 2 * min(position, 1 - position)
                if not modified:
                    value = value / (2 * min(x, 1 - x)) if value > 0 else 0.0
                elif cell == 0:
                    value = 2 * (1 - position)
                elif cell == count - 1:
                    value = 2 * position
                values[axis, k, p], cells[axis, k, p] = value, cell


@allocating_kernel
def sweep(
    points: Floats, tree: Ints, level: int, modified: bool, at_points: Floats, on_grid: Floats, fit: bool
) -> None:
    """With Φ the basis at the points: on_grid += Φᵀ at_points if `fit`, else at_points = Φ on_grid."""
    block = max(min(BLOCK, len(points)), 1)
    values = np.empty((points.shape[1], level - 1, block))
    cells = np.empty(values.shape, np.uint32)
    base, product, total, within = np.empty(block), np.empty(block), np.empty(block), np.empty(block, np.uint32)
    for start in range(0, len(points), block):
        count = min(block, len(points) - start)
        for p in range(count):
            base[p], total[p] = at_points[start + p] if fit else 1.0, 0.0
        _tabulate(points[start : start + count], modified, values, cells, base)
        for p in range(count):
            if fit:
                on_grid[0] += base[p]
            else:
                total[p] = on_grid[0] * base[p]
        for node in range(1, len(tree)):
            if node == 1 or tree[node, PARENT] != tree[node - 1, PARENT]:
                _ancestors(tree, tree[node, PARENT], values, cells, base, count, product, within)
            axis, excess, offset = tree[node, AXIS], tree[node, EXCESS], np.uint64(tree[node, OFFSET])
            shift = np.uint64(excess)
            if fit:
                for p in range(count):
                    index = offset + (np.uint64(within[p]) << shift) + cells[axis, excess - 1, p]
                    on_grid[index] += product[p] * values[axis, excess - 1, p]
            else:
                for p in range(count):
                    index = offset + (np.uint64(within[p]) << shift) + cells[axis, excess - 1, p]
                    total[p] += on_grid[index] * product[p] * values[axis, excess - 1, p]
        if not fit:
            for p in range(count):
                at_points[start + p] = total[p]


@kernel
def _ancestors(
    tree: Ints, node: int, values: Floats, cells: Cells, base: Floats, count: int, product: Floats, within: Cells
) -> None:
    """The value of the function that each point touches in subspace `node`, and its place within the subspace."""
    for p in range(count):
        product[p], within[p] = base[p], 0
    shift = 0
    while node:
        axis, excess = tree[node, AXIS], tree[node, EXCESS]
        for p in range(count):
            product[p] *= values[axis, excess - 1, p]
            within[p] += cells[axis, excess - 1, p] << shift
        node, shift = tree[node, PARENT], shift + excess
