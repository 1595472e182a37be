"""The compiled loop over samples. It hands back to the learner only for chores, alarms and large passes."""

import numpy as np

from loftline.arrays import Flags, Floats
from loftline.basis.design import Design, output_row, scaled
from loftline.basis.row import VALUE, locate, to_bsplines
from loftline.dab import expand_cells, project_vertices, vertices_of_cells
from loftline.jit import EntryPoint, inline, kernel
from loftline.learn.adam import AFFINE_DECAY_STEPS, step
from loftline.learn.changes import track
from loftline.learn.detector import (
    NO_CHANGE,
    SHORT_WINDOWS,
    Z_RESIDUAL,
    Z_SQUARED,
    Z,
    clear_block,
    close_block,
    observe,
)
from loftline.learn.fairing import fair
from loftline.learn.gate import IGNORED, MOVING, Gate, admit
from loftline.learn.kalman import MAX_PENDING, MAX_SURPRISE, add_row, measure, update
from loftline.learn.levels import RECENT, UNSCREENED, add_to_noise, add_to_scale, screen
from loftline.learn.replay import copy, draw
from loftline.learn.served import served_affine
from loftline.learn.state import (
    BLOCK_SAMPLES,
    GRADUAL,
    SUDDEN,
    SUSPECTED,
    UNPUBLISHED,
    UNSMOOTHED,
    Memory,
    Passes,
    Scratch,
)
from loftline.learn.steps import STEP_SPAN, sees_step
from loftline.learn.surface import Active, Surface, offset_at, predict, visit

REPLAYS = 16  # for each new sample, at full effort
RECENT_REPLAYS = 0.3  # the share of them drawn from the last second or two
MAX_ERROR = 8.0  # in noise deviations: a larger residual pulls no harder
FAMILIAR_VISITS = 250.0  # where a term has seen fewer samples than this, or than usual, its errors are no surprise
EXPLORING_SAMPLES = 400.0, 50.0  # that ADAM alone, and the polish, need to learn an input that has just begun to move
CREDIT_RECOVERY = 0.005  # a block: errors that began in a strange place are not drift, though the place grows familiar
LEVERAGE_MARGIN = 4.0  # the model's variance is taken as this much larger when looking for changes
# Changes are measured against the output's deviation, or against this share of the controls' effects if that is
# more: where those largely cancel, or have changed, the model's errors follow them.
SWING_SHARE = 0.33
UNPOLISHED_MARGIN = 1.3  # ADAM alone errs more, so a change must be this much larger, and more in a strange place


@EntryPoint
@kernel
def advance(
    design: Design,
    memory: Memory,
    passes: Passes,
    scratch: Scratch,
    gate: Gate,
    x: Floats,
    y: Floats,
    t: Floats,
    row: int,
    effort: float,
    inline_vertices: int,
    served: Floats,
) -> int:
    """Learn from `row` on, and return the next row. With none left, make ready to publish, and return one more."""
    clock, passes.counts[2] = memory.clock[0], 0
    while row < len(x):
        clock.seen += 1
        motion = admit(gate, design.tables.inputs, scratch.roles, memory.quiet, x[row], t[row], scratch.calm)
        if motion != IGNORED:
            _take_sample(design, memory, passes, scratch, x[row], y[row], motion == MOVING)
        row += 1
        if clock.seen % BLOCK_SAMPLES == 0:
            if motion == MOVING and len(memory.store.bucket):
                _replay(design, memory, passes, scratch, int(effort * REPLAYS * BLOCK_SAMPLES))
            _close_block(design, memory, passes, scratch)
        if clock.seen % clock.pass_every == 0 and not _smooth(memory, passes, UNSMOOTHED, inline_vertices):
            return row
        if clock.seen >= clock.chores_due:
            return row
    _smooth(memory, passes, UNPUBLISHED, inline_vertices)
    served_affine(design, memory, served)
    return row + 1


@inline
def _smooth(memory: Memory, passes: Passes, which: int, inline_vertices: int) -> bool:
    """List the vertices of one set of dirty cells, and pass over them here if they are few."""
    cells, surface = passes.cells[which, : passes.counts[which]], memory.surface
    if which == UNSMOOTHED and len(memory.store.bucket):
        for output in range(len(memory.levels)):
            level, polished = memory.levels[output], memory.kalman.places[output].size
            passes.noise_shares[output] = 0.0 if polished else min(level.noise / (level.variance + 1e-300), 1.0)
        fair(passes.fairing, passes.plan, memory.adam, passes.noise_shares, surface.visits, cells, surface.local)
        for cell in cells:
            _mark(memory.dirty, passes, UNPUBLISHED, cell)
    for cell in cells:
        memory.dirty[which, cell] = False
    count = vertices_of_cells(passes.plan, cells, passes.seen, passes.vertices)
    passes.counts[which], passes.counts[2] = 0, count
    if count > inline_vertices:
        return False
    feed_back, vertices = which == UNSMOOTHED, passes.vertices[:count]
    project_vertices(passes.plan, surface.local, surface.visits, vertices, surface.reduced, feed_back, passes.scratch)
    return True


@inline
def _take_sample(
    design: Design, memory: Memory, passes: Passes, scratch: Scratch, x: Floats, y: Floats, moving: bool
) -> None:
    clock, surface, held, active, calm = memory.clock[0], memory.surface, memory.held, scratch.active, scratch.calm
    locate(design.tables, x, scratch.point)
    jitters = False
    for i in range(len(x)):
        jitters |= calm[i] != x[i]
    if jitters:  # the residual is that of the real row, but is learnt as if the quiet controls had held still
        for output in range(len(y)):
            value = _predict(design, surface, scratch, output, x, surface.gains[output], False)[0]
            scratch.residuals[output] = y[output] - offset_at(design, output, x, surface.offsets[output]) - value
        locate(design.tables, calm, scratch.point)
    if moving:
        to_bsplines(design.tables, scratch.point)
        add_moments(design, x, scratch, memory.moments)
        copy(calm, held.x[clock.held])
        memory.stamps[clock.held] = clock.seen
    for output in range(len(y)):
        level, status, gains = memory.levels[output], memory.status[output], surface.gains[output]
        value, count = _predict(design, surface, scratch, output, calm, gains, True)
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
        block.visits = visit(active, count, weight, surface.visits, surface.mass)
        block.learnt += weight
        block.moved = 1.0
        share = 1.0
        if memory.kalman.places[output].size and weight > 0.0:
            length = output_row(design, output, calm, gains, scratch.point, VALUE, scratch.row)
            add_row(memory.kalman, output, scratch.row, length, value + residual, weight)
            share = level.leverage / (BLOCK_SAMPLES + level.leverage) / BLOCK_SAMPLES
        _descend(design, memory, passes, scratch, output, count, residual, weight * share)
    clock.held += moving


@inline
def _predict(
    design: Design, surface: Surface, scratch: Scratch, output: int, x: Floats, gains: Floats, with_gains: bool
) -> tuple[float, int]:
    affine = surface.affine[output]
    return predict(design, output, x, gains, scratch.point, affine, surface.local, scratch.active, with_gains)


@inline
def _descend(
    design: Design,
    memory: Memory,
    passes: Passes,
    scratch: Scratch,
    output: int,
    count: int,
    residual: float,
    share: float,
) -> None:
    """One ADAM step from the last prediction."""
    level, active = memory.levels[output], scratch.active
    if share == 0.0 or residual == 0.0 or max(level.variance, level.noise) == 0.0:
        return
    if level.noise > 0.0:
        bound = MAX_ERROR * np.sqrt(level.noise)
        residual = min(max(residual, -bound), bound)
    affine, local = memory.surface.affine[output, : 1 + design.outputs[output].slopes], memory.surface.local
    deviation = np.sqrt(max(level.variance, level.noise))  # the residuals are the larger under a poor prior
    step(memory.adam, output, active, count, residual, deviation, share, affine, local, scratch.moves)
    for cell in active.cell[:count]:
        _mark(memory.dirty, passes, UNSMOOTHED, cell)
        _mark(memory.dirty, passes, UNPUBLISHED, cell)


@inline
def _mark(dirty: Flags, passes: Passes, which: int, cell: int) -> None:
    if not dirty[which, cell]:
        dirty[which, cell] = True
        passes.cells[which, passes.counts[which]] = cell
        passes.counts[which] += 1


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


@inline
def _replay(design: Design, memory: Memory, passes: Passes, scratch: Scratch, draws: int) -> None:
    clock = memory.clock[0]
    for number in range(draws):
        recent = clock.stored == 0 or (number * RECENT_REPLAYS) % 1.0 < RECENT_REPLAYS
        samples = memory.held if recent else memory.store.samples
        row = draw(memory.seed, clock.held if recent else clock.stored)
        locate(design.tables, samples.x[row], scratch.point)
        for output in range(len(memory.levels)):
            weight, gains = samples.weight[row, output], samples.gains[row, output]
            if weight > 0.0 and not memory.kalman.places[output].size:
                value, count = _predict(design, memory.surface, scratch, output, samples.x[row], gains, False)
                _descend(
                    design, memory, passes, scratch, output, count, weight * (samples.target[row, output] - value), 1.0
                )


@inline
def _close_block(design: Design, memory: Memory, passes: Passes, scratch: Scratch) -> None:
    clock, kalman = memory.clock[0], memory.kalman
    for output in range(len(memory.levels)):
        level, status, block = memory.levels[output], memory.status[output], memory.detector.blocks[output]
        polishing, innovation = kalman.tracks[output].weight > 0.0 and kalman.tracks[output].unit > 0.0, 0.0
        if kalman.tracks[output].weight > 0.0:
            level.leverage, innovation = measure(kalman, output, scratch.row, scratch.gain)
        elif not status.settling:
            level.leverage = 0.0
        credit = 1.0 / (1.0 + LEVERAGE_MARGIN * level.leverage)
        learning = block.learnt > 0.0
        if learning:
            level.usual_visits += 0.01 * (block.visits - level.usual_visits)
            familiar = min(FAMILIAR_VISITS, level.usual_visits / 3)
            credit *= (block.visits**2 + 1e-9) / (block.visits**2 + familiar**2 + 1e-9)
        credit *= level.exploring == 0.0
        if level.exploring > 0.0 and clock.seen > UNSCREENED and kalman.places[output].size:
            kalman.tracks[output].surprise = MAX_SURPRISE  # so that the polish soon solves again
            clock.chores_due = min(clock.chores_due, clock.seen + 2 * BLOCK_SAMPLES)
        level.exploring = max(level.exploring - BLOCK_SAMPLES, 0.0)
        space, sums, altered = design.outputs[output], memory.detector.block_sums[output], 0.0
        for k in range(space.controls):
            change = memory.surface.gains[output, design.controls[output, k]] - 1.0
            altered += change**2 * sums[Z_SQUARED, 1 + space.slopes + k] / (sums[Z, 0] + 1e-300)
        effects = SWING_SHARE**2 * max(memory.detector.swing[output], altered)
        level.credit, level.lasting_credit = credit, min(credit, level.lasting_credit + CREDIT_RECOVERY)
        level.yardstick = max(level.variance, effects)
        if not kalman.places[output].size:
            level.yardstick *= UNPOLISHED_MARGIN**2 / max(np.sqrt(credit), 0.05)
        alarm = close_block(memory.detector, output, level, 1 + space.slopes)
        if alarm != NO_CHANGE:
            status.alarm, clock.chores_due = SUDDEN if alarm < SHORT_WINDOWS else GRADUAL, clock.seen
        elif learning and block.noise_weight > 0.0:
            mean = sums[Z_RESIDUAL, 0] / sums[Z, 0]
            add_to_noise(level, mean, block.noise_squares / block.noise_weight, block.noise_weight)
            if polishing and update(kalman, output, level.leverage, innovation, scratch.gain):
                adopt(design, memory.surface, passes, output, kalman.mean[kalman.places[output].vector :])
                status.polished_since = 1
                if kalman.tracks[output].pending == MAX_PENDING:
                    clock.chores_due = clock.seen
        kalman.tracks[output].weight = kalman.tracks[output].target = 0.0
        clear_block(memory.detector, output)


@kernel
def adopt(design: Design, surface: Surface, passes: Passes, output: int, parameters: Floats) -> None:
    """Replace what ADAM has learnt for one output."""
    space = design.outputs[output]
    copy(parameters[: 1 + space.slopes], surface.affine[output])
    copy(parameters[1 + space.slopes : space.size], surface.reduced[space.first :])
    cells = passes.all_cells[space.first_cell : space.first_cell + space.cells]
    expand_cells(passes.plan, surface.reduced, cells, surface.local)
