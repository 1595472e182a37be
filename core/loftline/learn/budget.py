"""How much memory a learner may take."""

from math import prod

from loftline.basis.layout import Layout
from loftline.learn import tuning
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.hold import HELD_ROWS
from loftline.learn.samples import BUCKETS, row_bytes, store_capacity
from loftline.learn.visits import marginal_shape
from loftline.optimum.information import GROUP_ROWS
from loftline.simd import LANES


def learner_bytes(layout: Layout) -> int:
    """An upper bound, with the published versions' buffers, a pass in flight and a solve's temporaries."""
    basis, outputs, inputs = CoarseBasis(layout), len(layout.spec.outputs), len(layout.spec.inputs)
    vertices = sum(prod(axis.cells + 1 for axis in placed.term.axes) for placed in layout.terms)
    axis_cells = sum(axis.cells + 1 for axis in {axis for placed in layout.terms for axis in placed.term.axes})
    detail = 5 * layout.local_size + 12 * layout.size + 22 * layout.cells + prod(marginal_shape(layout))
    detail += 4 * vertices + 192 * axis_cells
    coarse = 5 * sum(size * (size + tuning.MAX_PENDING) for size in basis.sizes) + 8 * max(basis.sizes) ** 2
    coarse += (max(basis.sizes) + len(basis.layout.pieces)) * GROUP_ROWS * LANES
    small = outputs * (6 * (2 + inputs) ** 2 + 100 * inputs) + 128 * (len(layout.pieces) + len(basis.layout.pieces))
    rows = (HELD_ROWS + store_capacity(layout)) * (row_bytes(layout) + 8 * outputs)
    return int(8 * (detail + coarse + small + 2 * BUCKETS) + rows)
