"""The compiled loop over samples. It hands back to the learner only for periodic updates, alarms and large passes."""

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.basis.design import scaled
from loftline.jit import EntryPoint, inline, kernel
from loftline.learn import opening, tuning
from loftline.learn.blocks import end_block
from loftline.learn.clock import is_break, tick
from loftline.learn.coarse.rows import CAPACITY
from loftline.learn.detail.level import smooth
from loftline.learn.faults import actuators
from loftline.learn.intake import remove_jitter, take_sample
from loftline.learn.noise.excitation import add_motion, add_pace
from loftline.learn.noise.gate import IGNORED, MOVING, admit, join
from loftline.learn.noise.scales import is_stuck
from loftline.learn.replay import replay
from loftline.learn.served import refresh, set_affine
from loftline.learn.source import RESTART, Source
from loftline.learn.state import Work
from loftline.packed import Packed, unpack

FINISHED, UPDATES_DUE, PASS_DUE = range(3)
NO_PASS = -1  # for `most_inline`, while one is in flight


@EntryPoint
@kernel
def advance(
    packed: Packed[Work],
    stream: Packed[Source],
    covariance: Floats,
    x: Floats,
    y: Floats,
    t: Floats,
    row: int,
    effort: float,
    most_inline: int,
) -> tuple[int, int]:
    """Learn from `row` on, and return the next row and why it stopped."""
    work, source = unpack(packed), unpack(stream)
    clock, excitation, detail, gate = work.clock[0], work.excitation, work.levels.detail, source.gate
    inputs, calm, status = detail.design.tables.inputs, work.scratch.calm, source.status[0]
    while row < len(x):
        elapsed, status.time = (t[row] - status.time) * (gate.stream[0].rows > 0), t[row]
        tick(clock, elapsed)
        if gate.stream[0].rows == 0 and excitation.moments[0, 0] > tuning.DWELL_S * clock.rate:
            join(gate, inputs, excitation.quiet, x[row])
        motion = admit(gate, inputs, excitation.roles, excitation.quiet, x[row], clock.rate, calm)
        if motion != IGNORED:
            step = 0.0 if gate.stream[0].rows <= 1 or is_break(clock, elapsed) else elapsed or 1 / clock.rate
            due = actuators.watch(work.actuators, source.following, inputs, x[row], step)
            if _prepare(work, source, x[row], y[row], motion == MOVING):
                remove_jitter(packed, x[row])
            if take_sample(packed, stream, calm, work.scratch.y, t[row], elapsed, motion == MOVING, True):
                end_block(packed, stream, covariance, True)
            if motion == MOVING:
                due |= opening.record(work.opening, status.name, calm, work.scratch.y, t[row])
            clock.updates_due = clock.seen if due else clock.updates_due
        row += 1
        if clock.seen % tuning.REPLAY_SAMPLES == 0:
            replay(packed, effort * (motion == MOVING and not work.changes.tracking[0]))
        if clock.seen % detail.passes.every[0] == 0 and (most_inline == NO_PASS or not smooth(detail, most_inline)):
            return row, PASS_DUE
        if clock.seen >= clock.updates_due:
            return row, UPDATES_DUE
    return row, FINISHED


@inline
def _prepare(work: Work, source: Source, x: Floats, y: Floats, moving: bool) -> bool:
    """Note the inputs' motion, and copy the measurements but for stuck ones. True if a quiet control jitters."""
    design, excitation, jitters = work.levels.detail.design, work.excitation, False
    for i in range(len(x)):
        jitters |= work.scratch.calm[i] != x[i]
    if moving:
        add_motion(excitation, design.tables.inputs, x)
        add_pace(excitation, source.gate)
    for output in range(len(y)):
        stuck = is_stuck(work.scales[output], source.watches[output], y[output])
        work.scratch.y[output] = np.nan if stuck else y[output]
        for index in design.named[output, : design.outputs[output].slopes]:
            z = scaled(design.tables.inputs, index, x[index], 1.0)
            if not excitation.explored[0, index] <= z <= excitation.explored[1, index]:
                samples = tuning.EXPLORING_S * work.clock[0].rate
                work.detector.trust[output].exploring = max(samples, tuning.UNSCREENED_SAMPLES)
    return jitters


@EntryPoint
@kernel
def go_over(
    packed: Packed[Work],
    stream: Packed[Source],
    covariance: Floats,
    x: Floats,
    y: Floats,
    t: Floats,
    names: Ints,
    row: int,
) -> int:
    """Sum old samples, of the streams with these names, from `row` on until the held rows are full."""
    work, status = unpack(packed), unpack(stream).status[0]
    while row < len(x) and work.rows.filled[0] < CAPACITY:
        if row == 0 or names[row] != names[row - 1]:
            status.epoch = RESTART
        if take_sample(packed, stream, x[row], y[row], t[row], t[row] - t[max(row - 1, 0)], True, False):
            end_block(packed, stream, covariance, False)
        row += 1
    return row


@EntryPoint
@kernel
def serve(packed: Packed[Work]) -> int:
    """Bring all that a version holds up to date. Returns what `served.refresh` does."""
    work = unpack(packed)
    for output in range(len(work.scales)):
        place = work.levels.coarse.kalman.places[output]
        set_affine(work.served, work.levels.detail.design, work.changes, output, place, work.scales[output].bias)
    return refresh(work.served, work.levels)
