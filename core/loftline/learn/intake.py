"""What is done with each sample as it arrives."""

from loftline.arrays import Floats
from loftline.basis.design import Design, output_row, scaled
from loftline.basis.row import VALUE, locate, to_bsplines
from loftline.jit import inline
from loftline.learn.adam import AFFINE_DECAY_STEPS
from loftline.learn.changes import track
from loftline.learn.descent import descend, predict_with
from loftline.learn.detector import observe
from loftline.learn.kalman import add_row
from loftline.learn.levels import RECENT, STEADY_VISITS, add_to_scale, familiarity, screen
from loftline.learn.replay import copy
from loftline.learn.state import BLOCK_SAMPLES, SUSPECTED, Memory, Passes, Scratch
from loftline.learn.steps import STEP_SPAN, sees_step
from loftline.learn.surface import Active, offset_at, visit

LEAST_SHARE = 0.005  # of a residual: a smaller ADAM step between the polish's updates is not worth its cost
EXPLORING_SAMPLES = 400.0, 50.0  # that ADAM alone, and the polish, need to learn an input that has just begun to move


@inline
def take_sample(
    design: Design, memory: Memory, passes: Passes, scratch: Scratch, x: Floats, y: Floats, moving: bool
) -> None:
    clock, surface, held, active, calm = memory.clock[0], memory.surface, memory.held, scratch.active, scratch.calm
    locate(design.tables, x, scratch.point)
    jitters = False
    for i in range(len(x)):
        jitters |= calm[i] != x[i]
    if jitters:  # the residual is that of the real row, but is learnt as if the quiet controls had held still
        for output in range(len(y)):
            value = predict_with(design, surface, scratch, output, x, surface.gains[output], False)[0]
            scratch.residuals[output] = y[output] - offset_at(design, output, x, surface.offsets[output]) - value
        locate(design.tables, calm, scratch.point)
    if moving:
        to_bsplines(design.tables, scratch.point)
        add_moments(design, x, scratch, memory.moments)
        copy(calm, held.x[clock.held])
        memory.stamps[clock.held] = clock.seen
    for output in range(len(y)):
        level, status, gains = memory.levels[output], memory.status[output], surface.gains[output]
        value, count = predict_with(design, surface, scratch, output, calm, gains, True)
        offset = offset_at(design, output, calm, surface.offsets[output])
        if level.count == 0.0:  # the first sample is the origin, so that offsetting an output changes nothing else
            surface.offsets[output, 0] += y[output] - offset - value
            offset = y[output] - value
        residual = scratch.residuals[output] if jitters else y[output] - offset - value
        weight = screen(level, clock.seen, residual)
        latest = memory.changes.latest[output, clock.seen % RECENT]
        regressors = latest[: _list_regressors(design, output, calm, active, latest)]
        latest[-1] = residual
        earlier, commanded = memory.changes.latest[output, (clock.seen - STEP_SPAN) % RECENT], 0.0
        for k in range(1 + design.outputs[output].slopes, len(regressors)):
            commanded += abs(latest[k] - earlier[k])
        for k in range(design.outputs[output].slopes):
            index = design.named[output, k]
            if not memory.explored[0, index] <= regressors[1 + k] <= memory.explored[1, index]:
                level.exploring, level.credit = EXPLORING_SAMPLES[int(memory.kalman.places[output].size > 0)], 0.0
                memory.adam.affine_steps[output] = min(memory.adam.affine_steps[output], AFFINE_DECAY_STEPS)
        if sees_step(level, clock.seen, commanded) and not status.alarm:
            status.alarm, clock.chores_due = SUSPECTED, clock.seen
        block = memory.detector.blocks[output]
        observe(block, memory.detector.block_sums[output], regressors, residual, weight)
        oldest, level.travel = memory.changes.latest[output, (clock.seen + 1) % RECENT], 0.0
        for k in range(1, 1 + design.outputs[output].slopes):
            level.travel += (latest[k] - oldest[k]) ** 2
        if status.tracking:
            track(memory.changes, output, level, latest, weight)
        if not moving:
            continue
        weight = 0.0 if status.settling else weight
        add_to_scale(level, y[output], weight)
        held.target[clock.held, output], held.weight[clock.held, output] = value + residual, weight
        copy(gains, held.gains[clock.held, output])
        block.visits = visit(active, count, weight, surface, passes.weights)
        block.learnt += weight
        block.moved = 1.0
        share = 1.0
        if not memory.kalman.places[output].size:  # the step on entering a strange cell is no fault
            level.credit = min(level.credit, familiarity(level, block.visits, STEADY_VISITS))
        elif weight > 0.0:
            length = output_row(design, output, calm, gains, scratch.point, VALUE, scratch.row)
            add_row(memory.kalman, output, scratch.row, length, value + residual, weight)
            share = level.leverage / (BLOCK_SAMPLES + level.leverage) / BLOCK_SAMPLES
            share *= share > LEAST_SHARE
        descend(design, memory, passes, scratch, output, count, residual, weight * share)
    clock.held += moving


@inline
def add_moments(design: Design, x: Floats, scratch: Scratch, moments: Floats) -> None:
    z = scratch.moves
    z[0] = 1.0
    for i in range(len(x)):
        z[1 + i] = scaled(design.tables.inputs, i, x[i], 1.0) if scratch.roles[i] else 0.0
    for i in range(len(z)):
        for j in range(len(z)):
            moments[i, j] += z[i] * z[j]


@inline
def _list_regressors(design: Design, output: int, x: Floats, active: Active, out: Floats) -> int:
    """What a change could multiply: 1, each scaled input, then each control's contribution."""
    space = design.outputs[output]
    out[0] = 1.0
    for k in range(space.slopes):
        index = design.named[output, k]
        out[1 + k] = scaled(design.tables.inputs, index, x[index], 1.0)
    for k in range(space.controls):
        out[1 + space.slopes + k] = active.by_gain[design.controls[output, k]]
    count: int = 1 + space.slopes + space.controls
    return count
