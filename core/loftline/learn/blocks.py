"""What is done at the end of each block of samples: the detector's verdict, and the polish's update."""

import numpy as np

from loftline.arrays import Floats
from loftline.basis.design import Design
from loftline.basis.row import Record
from loftline.dab import expand_cells
from loftline.jit import EntryPoint, inline, kernel
from loftline.learn.detector import NO_CHANGE, SHORT_WINDOWS, Z_RESIDUAL, Z_SQUARED, Z, clear_block, close_block
from loftline.learn.kalman import MAX_PENDING, MAX_SURPRISE, measure, update
from loftline.learn.levels import FAMILIAR_VISITS, STEADY_VISITS, UNSCREENED, add_to_noise, familiarity
from loftline.learn.replay import copy
from loftline.learn.state import BLOCK_SAMPLES, GRADUAL, SUDDEN, Memory, Passes, Scratch, Work
from loftline.learn.surface import Surface
from loftline.packed import Packed, unpack

# Blocks are gathered until their mean residual is this many deviations, or their leverage or samples reach these.
NEWS_DEVIATIONS, NEWS_LEVERAGE, MOST_GATHERED = 3.0, 0.1, 25
VISITS_RATE = 0.01  # a block, at which the usual number of visits is followed
CREDIT_RECOVERY = 0.005  # a block: errors that began in a strange place are not drift, though the place grows familiar
LEVERAGE_MARGIN = 4.0  # the model's variance is taken as this much larger when looking for changes
# Changes are measured against the output's deviation, or against this share of the controls' effects if that is
# more: where those largely cancel, or have changed, the model's errors follow them.
SWING_SHARE = 0.33
UNPOLISHED_MARGIN = 1.3  # ADAM alone errs more, so a change must be this much larger, and more in a strange place
# How strange goes by the root of the lasting credit, or of the present one over this if that is more, down to a floor.
FRESH_DISCOUNT, LEAST_ROOT_CREDIT = 8, 0.05


@inline
def end_block(design: Design, memory: Memory, passes: Passes, scratch: Scratch, covariance: Floats) -> None:
    clock, kalman = memory.clock[0], memory.kalman
    for output in range(len(memory.levels)):
        level, status, block = memory.levels[output], memory.status[output], memory.detector.blocks[output]
        track, leverage, innovation = kalman.tracks[output], 0.0, 0.0
        measuring = track.weight > 0.0 and _has_news(
            level, track.weight, memory.detector.block_sums[output], block.visits
        )
        if measuring:
            leverage, innovation = measure(kalman, covariance, output, scratch.row, scratch.gain)
            level.leverage = leverage * BLOCK_SAMPLES / max(track.weight, BLOCK_SAMPLES)
        elif track.weight == 0.0 and not status.settling:
            level.leverage = 0.0
        credit = 1.0 / (1.0 + LEVERAGE_MARGIN * level.leverage)
        learning, steadiness = block.learnt > 0.0, 1.0
        if learning:
            level.usual_visits += VISITS_RATE * (block.visits - level.usual_visits)
            credit *= familiarity(level, block.visits, 0.0)
            if not kalman.places[output].size:
                steadiness = familiarity(level, block.visits, STEADY_VISITS)
        credit *= level.exploring == 0.0
        if level.exploring > 0.0 and clock.seen > UNSCREENED and kalman.places[output].size:
            track.surprise = MAX_SURPRISE  # so that the polish soon solves again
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
            root_credit = np.sqrt(max(level.lasting_credit, credit / FRESH_DISCOUNT))
            level.yardstick *= UNPOLISHED_MARGIN**2 / max(root_credit, LEAST_ROOT_CREDIT)
        alarm = close_block(memory.detector, output, level, 1 + space.slopes, steadiness)
        level.credit = min(credit, steadiness)
        if alarm != NO_CHANGE:
            status.alarm, clock.chores_due = SUDDEN if alarm < SHORT_WINDOWS else GRADUAL, clock.seen
        elif learning and block.noise_weight > 0.0:
            mean = sums[Z_RESIDUAL, 0] / sums[Z, 0]
            add_to_noise(level, mean, block.noise_squares / block.noise_weight, block.noise_weight)
            if measuring and track.unit > 0.0 and update(kalman, output, leverage, innovation, scratch.gain):
                adopt(design, memory.surface, passes, output, kalman.mean[kalman.places[output].vector :])
                status.polished_since = 1
                if track.pending == MAX_PENDING:
                    clock.chores_due = clock.seen
        if measuring:
            track.weight = track.target = 0.0
        clear_block(memory.detector, output)


@inline
def _has_news(level: Record, gathered: float, sums: Floats, visits: float) -> bool:
    """Where the model is sure and right, several blocks are gathered into one update, which costs less."""
    surprising = sums[Z_RESIDUAL, 0] ** 2 > NEWS_DEVIATIONS**2 * level.noise * level.correlation * sums[Z, 0]
    unsure = level.leverage * gathered > NEWS_LEVERAGE * BLOCK_SAMPLES or visits < FAMILIAR_VISITS
    return bool(surprising or unsure or level.exploring > 0.0 or gathered > MOST_GATHERED - BLOCK_SAMPLES)


@kernel
def adopt(design: Design, surface: Surface, passes: Passes, output: int, parameters: Floats) -> None:
    """Replace what ADAM has learnt for one output."""
    space = design.outputs[output]
    copy(parameters[: 1 + space.slopes], surface.affine[output])
    copy(parameters[1 + space.slopes : space.size], surface.reduced[space.first :])
    cells = passes.all_cells[space.first_cell : space.first_cell + space.cells]
    expand_cells(passes.plan, surface.reduced, cells, surface.local)


@EntryPoint
@kernel
def adopt_parameters(work: Packed[Work], output: int, parameters: Floats) -> None:
    design, memory, passes, _ = unpack(work)
    adopt(design, memory.surface, passes, output, parameters)
