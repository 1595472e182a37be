"""The compiled loop over samples. It hands back to the learner only for periodic updates, alarms and large passes."""

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.basis.design import scaled
from loftline.jit import EntryPoint, inline, kernel
from loftline.learn import opening, tuning
from loftline.learn.blocks import end_block
from loftline.learn.clock import hasten, is_break, tick
from loftline.learn.estimator import levels
from loftline.learn.estimator.replay import replay
from loftline.learn.estimator.served import refresh, set_affine
from loftline.learn.faults import actuators, detector
from loftline.learn.intake import remove_jitter, take_sample
from loftline.learn.noise.excitation import add_motion, add_pace
from loftline.learn.noise.gate import IGNORED, MOVING, admit, join
from loftline.learn.noise.scales import is_stuck
from loftline.learn.rows import CAPACITY
from loftline.learn.source import Source, ask_restart, take_time
from loftline.learn.state import Work
from loftline.packed import Packed, unpack

FINISHED, UPDATES_DUE, PASS_DUE = range(3)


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
    clock, excitation, gate = work.clock[0], work.excitation, source.gate
    inputs, calm, status = work.design.tables.inputs, work.scratch.calm, source.status[0]
    while row < len(x):
        elapsed = take_time(source, t[row])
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
            if due:
                hasten(clock, 0)
        row += 1
        if clock.seen % tuning.REPLAY_SAMPLES == 0:
            replay(packed, effort * (motion == MOVING and not work.changes.tracking[0]))
        if not levels.smooth(work.levels, clock.seen, most_inline):
            return row, PASS_DUE
        if clock.seen >= clock.updates_due:
            return row, UPDATES_DUE
    return row, FINISHED


@inline
def _prepare(work: Work, source: Source, x: Floats, y: Floats, moving: bool) -> bool:
    """Note the inputs' motion, and copy the measurements but for stuck ones. True if a quiet control jitters."""
    design, excitation, jitters = work.design, work.excitation, False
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
                detector.begin_first_move(work.detector.trust[output], work.clock[0].rate)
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
    work, source = unpack(packed), unpack(stream)
    while row < len(x) and work.rows.filled[0] < CAPACITY:
        if row == 0 or names[row] != names[row - 1]:
            ask_restart(source)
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
        set_affine(work.served, work.design, work.changes, output, work.places[output], work.scales[output].bias)
    return refresh(work.served, work.levels)
