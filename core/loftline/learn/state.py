"""Everything that the learning kernel reads and writes."""

from typing import NamedTuple

import numpy as np

from loftline import dab
from loftline.arrays import Flags, Floats, Ints, Records
from loftline.basis.design import Design, Row, new_row
from loftline.basis.layout import Layout
from loftline.basis.row import Point, new_point
from loftline.learn.adam import Adam, new_adam
from loftline.learn.changes import Changes, new_changes
from loftline.learn.detector import Detector, new_detector
from loftline.learn.fairing import Fairing, new_fairing
from loftline.learn.kalman import Kalman, new_kalman
from loftline.learn.levels import LEVEL
from loftline.learn.replay import Store, new_samples, new_store, store_capacity
from loftline.learn.surface import Active, Surface, new_active, new_surface
from loftline.optimum.information import Samples

BLOCK_SAMPLES = 5  # between runs of the detector, the replay and the polish's update
HOLD_SAMPLES = 100  # a sample is committed this late, so that a change detected meanwhile can take it back
CHORE_SAMPLES = 100  # the longest that the kernel runs without the learner's chores
HELD_ROWS = HOLD_SAMPLES + CHORE_SAMPLES

# Counts of samples, and of the rows in use in other arrays.
CLOCK = np.dtype([(name, "i8") for name in ("seen", "chores_due", "held", "stored", "pass_every")])

# Of the two sets of changed cells.
UNSMOOTHED, UNPUBLISHED = range(2)

# What the kernel tells the learner about each output, and the reverse. An alarm is one of these, or 0.
SUSPECTED, SUDDEN, GRADUAL = range(1, 4)
STATUS = np.dtype([(name, "i8") for name in ("alarm", "tracking", "settling", "polished_since")])


class Memory(NamedTuple):
    """What must be saved for learning to go on."""

    clock: Records
    seed: Ints
    levels: Records  # (outputs)
    status: Records  # (outputs)
    quiet: Floats  # (inputs): see `learn.gate`
    explored: Floats  # (2, inputs): scaled bounds, for an input that has not yet moved on its own, of where it has been
    moments: Floats  # (1 + inputs, 1 + inputs): sums of products of 1 and the scaled inputs
    dirty: Flags  # (2, cells)
    stamps: Ints  # (HELD_ROWS): `seen` at each held row
    held: Samples
    surface: Surface
    adam: Adam
    store: Store
    detector: Detector
    changes: Changes
    kalman: Kalman


class Passes(NamedTuple):
    plan: dab.Plan
    cells: Ints  # (2, cells): lists of the dirty ones
    counts: Ints  # of both lists, then of `vertices`
    vertices: Ints
    seen: Flags
    scratch: Floats
    all_cells: Ints
    fairing: Fairing
    noise_shares: Floats  # (outputs)


class Scratch(NamedTuple):
    point: Point
    active: Active
    row: Row
    roles: Floats  # (inputs): see `learn.gate.admit`
    calm: Floats  # (inputs)
    residuals: Floats  # (outputs)
    moves: Floats  # (1 + inputs)
    gain: Floats  # the largest polished output's size


def new_memory(layout: Layout, design: Design, polished: list[int]) -> Memory:
    outputs, inputs = design.named.shape
    regressors = 1 + int((design.outputs["slopes"] + design.outputs["controls"]).max())
    levels = np.zeros(outputs, LEVEL)
    levels["correlation"] = 1.0
    clock = np.zeros(1, CLOCK)
    # A pass reaches 2 ** rank cells for each one that changed, so it runs as much less often.
    clock["pass_every"] = BLOCK_SAMPLES * 2 ** max(2, *(len(placed.term.axes) for placed in layout.terms), 0)
    return Memory(
        clock=clock,
        seed=np.zeros(1, np.int64),
        levels=levels,
        status=np.zeros(outputs, STATUS),
        quiet=np.zeros(inputs),
        explored=np.zeros((2, inputs)),
        moments=np.zeros((1 + inputs, 1 + inputs)),
        dirty=np.zeros((2, layout.cells), np.bool_),
        stamps=np.zeros(HELD_ROWS, np.int64),
        held=new_samples(layout, HELD_ROWS),
        surface=new_surface(layout),
        adam=new_adam(layout),
        store=new_store(layout, 0 if all(polished) else store_capacity(layout)),
        detector=new_detector(outputs, regressors),
        changes=new_changes(outputs, regressors),
        kalman=new_kalman(polished),
    )


def new_passes(layout: Layout) -> Passes:
    plan = dab.plan_passes([(p.term.axes, p.offset, p.local_offset, p.first_cell) for p in layout.terms])
    vertices = dab.vertex_count(plan)
    return Passes(
        plan,
        cells=np.zeros((2, layout.cells), np.int64),
        counts=np.zeros(3, np.int64),
        vertices=np.zeros(vertices, np.int64),
        seen=np.zeros(vertices, np.bool_),
        scratch=dab.new_scratch(plan),
        all_cells=np.arange(layout.cells),
        fairing=new_fairing(layout),
        noise_shares=np.zeros(len(layout.spec.outputs)),
    )


def new_scratch(layout: Layout, design: Design, polished: list[int]) -> Scratch:
    spec, tables = layout.spec, design.tables
    outputs, inputs = design.named.shape
    named = {index for slopes in spec.slopes for index in slopes}
    roles = np.array([(index in named) * (1.0 + entry.control) for index, entry in enumerate(spec.inputs)])
    row = new_row(tables)
    longest = max(len(row.column), *polished) + 3  # `kalman.measure` pads a row to a multiple of four
    row = Row(np.zeros(longest, np.int64), np.zeros(longest))
    vectors = np.zeros(inputs), np.zeros(outputs), np.zeros(1 + inputs), np.zeros(max(polished))
    return Scratch(new_point(tables), new_active(tables), row, roles, *vectors)
