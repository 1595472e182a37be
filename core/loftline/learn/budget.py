"""Which outputs can afford the polish, and how much memory a learner may take."""

from math import prod

from loftline.basis.layout import Layout
from loftline.learn.kalman import MAX_PENDING
from loftline.learn.replay import BUCKETS, row_bytes, store_capacity
from loftline.learn.state import HELD_ROWS, longest_polished_row
from loftline.optimum.information import GROUP_ROWS
from loftline.optimum.posterior import MAX_DENSE_SIZE
from loftline.simd import LANES

MAX_POLISHED_ENTRIES = 1 << 23  # over all outputs' covariances


def polished_sizes(layout: Layout) -> list[int]:
    """Each output's parameters if it is polished, and otherwise 0."""
    sizes, room = [], MAX_POLISHED_ENTRIES * layout.spec.learning.polish
    for slopes, span in zip(layout.spec.slopes, layout.spans, strict=True):
        size = 1 + len(slopes) + span.stop - span.start
        sizes.append(size if size <= MAX_DENSE_SIZE and size**2 <= room else 0)
        room -= sizes[-1] ** 2
    return sizes


def learner_bytes(layout: Layout) -> int:
    """An upper bound, with the published versions' buffers and a solve's temporaries."""
    sizes = polished_sizes(layout)
    outputs, inputs = len(sizes), len(layout.spec.inputs)
    vertices = sum(prod(axis.cells + 1 for axis in placed.term.axes) for placed in layout.terms)
    axis_cells = sum(axis.cells + 1 for axis in {axis for placed in layout.terms for axis in placed.term.axes})
    splines = 4 * layout.local_size + 5 * layout.size + 8 * layout.cells + 3 * vertices + 128 * axis_cells
    polish = 5 * sum(size * (size + MAX_PENDING) for size in sizes) + 4 * max(sizes) ** 2
    axes = (axis.size for placed in layout.terms if sizes[placed.output] for axis in placed.term.axes)
    polish += 5 * max(axes, default=0) ** 2  # for finding that axis's modes
    polish += (longest_polished_row(layout, sizes) + 1) * GROUP_ROWS * LANES
    rows = HELD_ROWS + (0 if all(sizes) else store_capacity(layout))
    small = outputs * (6 * (2 + inputs) ** 2 + 100 * inputs) + 128 * len(layout.pieces) + 2 * BUCKETS
    return 8 * (splines + polish + small) + rows * row_bytes(layout)
