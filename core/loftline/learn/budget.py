"""How much memory a learner may take."""

from math import prod

from loftline.basis.layout import Layout
from loftline.learn import hold, rows, tuning
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.columns import most_signatures, place_columns
from loftline.learn.samples import BUCKETS, row_bytes, store_capacity
from loftline.learn.visits import marginal_shape
from loftline.optimum.information import GROUP_ROWS
from loftline.simd import LANES


def learner_bytes(layout: Layout) -> int:
    """An upper bound, with the published versions' buffers, a pass in flight and a solve's temporaries."""
    basis, outputs, inputs = CoarseBasis(layout), len(layout.spec.outputs), len(layout.spec.inputs)
    places = place_columns(basis)
    vertices = sum(prod(axis.cells + 1 for axis in placed.term.axes) for placed in layout.terms)
    axis_cells = sum(axis.cells + 1 for axis in {axis for placed in layout.terms for axis in placed.term.axes})
    detail = 5 * layout.local_size + 12 * layout.size + 22 * layout.cells + prod(marginal_shape(layout))
    detail += 4 * vertices + 192 * axis_cells
    widths = places["width"]
    coarse = (widths * (6 * widths + tuning.MAX_PENDING + rows.CAPACITY)).sum() + 8 * widths.max() ** 2
    coarse += (max(basis.sizes) + len(basis.layout.pieces)) * GROUP_ROWS * LANES
    faults = 20 * outputs * (2 + inputs + len(layout.spec.controls)) ** 2 + 30 * outputs * most_signatures(places)
    small = 2 * tuning.OPENING_SAMPLES * (2 + inputs + outputs) + 128 * (len(layout.pieces) + len(basis.layout.pieces))
    samples = (hold.CAPACITY + store_capacity(layout)) * row_bytes(layout)
    return int(8 * (detail + coarse + faults + small + 2 * BUCKETS) + samples)
