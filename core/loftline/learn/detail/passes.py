"""The schedule of DAB passes: which cells ADAM has changed, and which vertices a pass has changed since."""

from typing import NamedTuple

import numpy as np

from loftline import dab
from loftline.arrays import Flags, Floats, Ints
from loftline.basis.layout import Layout
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.detail.roughness import stiffness

# The changed cells; the vertices of the next pass, and their coefficients; the vertices not yet published.
CHANGED, VERTICES, COST, UNPUBLISHED = range(4)


class Passes(NamedTuple):
    plan: dab.Plan
    every: Ints  # one number: the samples between two
    stiffness: Floats
    counts: Ints
    changed: Ints  # cells, in the order of their first steps
    is_changed: Flags
    amounts: Floats  # of the penalty, for each of those
    vertices: Ints
    seen: Flags
    unpublished: Ints
    is_unpublished: Flags
    weights: Floats  # (cells)
    scratch: Floats


def new_passes(layout: Layout) -> Passes:
    plan = dab.plan_passes([(p.term.axes, p.offset, p.local_offset, p.first_cell) for p in layout.terms])
    vertices, rank = dab.vertex_count(plan), max((len(placed.term.axes) for placed in layout.terms), default=0)
    # A pass reaches 2 ** rank cells for each one that changed, so it runs as much less often.
    every = min(max(tuning.REPLAY_SAMPLES << rank, tuning.PASS_SAMPLES[0]), tuning.PASS_SAMPLES[1])
    return Passes(
        plan,
        every=np.array([every]),
        stiffness=stiffness(layout),
        counts=np.zeros(4, np.int64),
        changed=np.zeros(layout.cells, np.int64),
        is_changed=np.zeros(layout.cells, np.bool_),
        amounts=np.zeros((layout.cells, 3)),
        vertices=np.zeros(vertices, np.int64),
        seen=np.zeros(vertices, np.bool_),
        unpublished=np.zeros(vertices, np.int64),
        is_unpublished=np.zeros(vertices, np.bool_),
        weights=np.full(layout.cells, tuning.EMPTY_WEIGHT),
        scratch=dab.new_scratch(plan),
    )


@inline
def mark_changed(passes: Passes, cell: int) -> None:
    if not passes.is_changed[cell]:
        passes.is_changed[cell], passes.changed[passes.counts[CHANGED]] = True, cell
        passes.counts[CHANGED] += 1


@inline
def mark_unpublished(passes: Passes, vertices: Ints) -> None:
    for vertex in vertices:
        if not passes.is_unpublished[vertex]:
            passes.is_unpublished[vertex], passes.unpublished[passes.counts[UNPUBLISHED]] = True, vertex
            passes.counts[UNPUBLISHED] += 1


@inline
def take_unpublished(passes: Passes, out: Ints) -> int:
    """Write the B-spline coefficients that passes have set since the last call, and count them."""
    vertices, passes.counts[UNPUBLISHED] = passes.unpublished[: passes.counts[UNPUBLISHED]], 0
    for vertex in vertices:
        passes.is_unpublished[vertex] = False
    return dab.coefficients_of_vertices(passes.plan, vertices, out)
