"""The order in which to visit a large batch, so that neighbouring points share coefficients in the cache."""

import numpy as np
from numpy.typing import NDArray

from loftline.arrays import Floats, Ints
from loftline.basis.layout import Layout
from loftline.jit import kernel

# A model with fewer coefficients stays in a second-level cache (512 KiB) in any order.
LARGE_MODEL = 1 << 16
# With fewer points, too few share a cell to repay sorting.
LARGE_BATCH = 1 << 11
# Sorting writes to every bin by turns, so their ends must stay in the cache themselves.
MAX_BINS = 1 << 12


def visiting_order(layout: Layout, points: Floats) -> Ints | None:
    """Rows sorted roughly by their cell in a large model's largest term, or None if there are too few."""
    if points.size < LARGE_BATCH * points.shape[-1]:
        return None
    largest = max(layout.terms, key=lambda placed: placed.span.stop - placed.span.start)
    axes, bins = [], 1
    for axis in largest.term.axes:
        parts = min(axis.cells, MAX_BINS // bins)
        axes.append((axis.input, parts, axis.knots[0], parts / (axis.knots[-1] - axis.knots[0])))
        bins *= parts
    rows = points.reshape(-1, points.shape[-1])
    order = np.empty(len(rows), np.int64)
    _counting_sort(rows, np.array(axes), np.zeros(len(rows), np.int32), np.zeros(bins + 1, np.int64), order)
    return order


def load_sorter() -> None:
    _counting_sort(
        np.empty((0, 1)), np.empty((0, 4)), np.empty(0, np.int32), np.zeros(1, np.int64), np.empty(0, np.int64)
    )


@kernel
def _counting_sort(rows: Floats, axes: Floats, keys: NDArray[np.int32], starts: Ints, order: Ints) -> None:
    for row in range(len(rows)):
        key = 0
        for axis in range(len(axes)):
            parts, place = axes[axis, 1], (rows[row, int(axes[axis, 0])] - axes[axis, 2]) * axes[axis, 3]
            key = key * int(parts) + int(min(place if place > 0.0 else 0.0, parts - 1.0))  # NaN is refused later
        keys[row] = key
        starts[key + 1] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for row in range(len(rows)):
        order[starts[keys[row]]] = row
        starts[keys[row]] += 1
