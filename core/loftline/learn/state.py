"""Everything that the learning kernel reads and writes."""

from typing import NamedTuple

import numpy as np

from loftline import dab
from loftline.arrays import Flags, Floats, Ints, Records
from loftline.basis.design import Design, new_row
from loftline.basis.layout import Layout
from loftline.basis.row import Point, Row, new_point
from loftline.learn.adam import Adam, new_adam
from loftline.learn.changes import Changes, new_changes
from loftline.learn.detector import Detector, new_detector
from loftline.learn.fairing import Fairing, new_fairing
from loftline.learn.kalman import Kalman, new_kalman
from loftline.learn.levels import LEVEL
from loftline.learn.replay import Store, new_samples, new_store, store_capacity
from loftline.learn.surface import EMPTY_WEIGHT, Active, Surface, new_active, new_surface
from loftline.optimum.information import Group, Samples, new_group

BLOCK_SAMPLES = 5  # between runs of the detector, the replay and the polish's update
HOLD_SAMPLES = 100  # a sample is committed this late, so that a change detected meanwhile can take it back
CHORE_SAMPLES = 100  # the longest that the kernel runs without the learner's chores
HELD_ROWS = HOLD_SAMPLES + CHORE_SAMPLES

# Counts of samples, and of the rows in use in other arrays.
CLOCK = np.dtype([(name, "i8") for name in ("seen", "chores_due", "held", "stored", "pass_every")])

# The two sets of changed cells, then the vertices of the last pass, and those of all passes since the last version.
UNSMOOTHED, UNPUBLISHED, VERTICES, PASSED = range(4)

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
    counts: Ints  # of both lists, then of `vertices` and of `passed`
    vertices: Ints
    seen: Flags
    passed: Ints  # the vertices of every pass since the last version
    is_passed: Flags
    weights: Floats  # (cells): each one's visits, plus EMPTY_WEIGHT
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
    group: Group


class Work(NamedTuple):
    design: Design
    memory: Memory
    passes: Passes
    scratch: Scratch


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
        counts=np.zeros(4, np.int64),
        vertices=np.zeros(vertices, np.int64),
        seen=np.zeros(vertices, np.bool_),
        passed=np.zeros(vertices, np.int64),
        is_passed=np.zeros(vertices, np.bool_),
        weights=np.full(layout.cells, EMPTY_WEIGHT),
        scratch=dab.new_scratch(plan),
        all_cells=np.arange(layout.cells),
        fairing=new_fairing(layout),
        noise_shares=np.zeros(len(layout.spec.outputs)),
    )


def longest_polished_row(layout: Layout, polished: list[int]) -> int:
    lengths = [1 + len(slopes) for slopes in layout.spec.slopes]
    for piece in layout.pieces:
        lengths[piece.placed.output] += piece.placed.term.block
    return max(length if size else 0 for length, size in zip(lengths, polished, strict=True))


def new_scratch(layout: Layout, design: Design, polished: list[int]) -> Scratch:
    spec, tables = layout.spec, design.tables
    outputs, inputs = design.named.shape
    roles = np.array([(index in spec.named_inputs) * (1.0 + entry.control) for index, entry in enumerate(spec.inputs)])
    row = new_row(tables)
    longest = max(len(row.column), *polished) + 3  # `kalman.measure` pads a row to a multiple of four
    row = Row(np.zeros(longest, np.int64), np.zeros(longest))
    vectors = np.zeros(inputs), np.zeros(outputs), np.zeros(1 + inputs), np.zeros(max(polished))
    group = new_group(longest_polished_row(layout, polished))
    return Scratch(new_point(tables), new_active(tables), row, roles, *vectors, group)
