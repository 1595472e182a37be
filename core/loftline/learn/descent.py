"""ADAM's steps on new and replayed samples, and the cells that they leave for the next pass."""

import numpy as np

from loftline.arrays import Flags, Floats
from loftline.basis.design import Design
from loftline.basis.row import locate
from loftline.jit import inline
from loftline.learn.adam import step
from loftline.learn.replay import draw
from loftline.learn.state import BLOCK_SAMPLES, UNPUBLISHED, UNSMOOTHED, Memory, Passes, Scratch
from loftline.learn.surface import Surface, predict

RECENT_REPLAYS = 0.3  # the share of replays drawn from the last second or two
# In a grid of this many cells, each replayed sample costs a pass over vertices of its own. So fewer are drawn, and each
# takes up to this many steps.
LARGE_GRID, MOST_REPEATS = 4096, 4
MAX_ERROR = 8.0  # in noise deviations: a larger residual pulls no harder


@inline
def predict_with(
    design: Design, surface: Surface, scratch: Scratch, output: int, x: Floats, gains: Floats, with_gains: bool
) -> tuple[float, int]:
    affine = surface.affine[output]
    return predict(design, output, x, gains, scratch.point, affine, surface.local, scratch.active, with_gains)


@inline
def descend(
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
        mark(memory.dirty, passes, UNSMOOTHED, cell)
        mark(memory.dirty, passes, UNPUBLISHED, cell)


@inline
def mark(dirty: Flags, passes: Passes, which: int, cell: int) -> None:
    if not dirty[which, cell]:
        dirty[which, cell] = True
        passes.cells[which, passes.counts[which]] = cell
        passes.counts[which] += 1


@inline
def replay(design: Design, memory: Memory, passes: Passes, scratch: Scratch, steps: int) -> None:
    clock, repeats = memory.clock[0], 1
    if len(passes.all_cells) >= LARGE_GRID:
        repeats = min(clock.pass_every // BLOCK_SAMPLES // 2, MOST_REPEATS)  # the first is half of a cell's vertices
    for number in range(steps // repeats):
        recent = clock.stored == 0 or (number * RECENT_REPLAYS) % 1.0 < RECENT_REPLAYS
        samples = memory.held if recent else memory.store.samples
        row = draw(memory.seed, clock.held if recent else clock.stored)
        locate(design.tables, samples.x[row], scratch.point)
        for output in range(len(memory.levels)):
            weight, gains = samples.weight[row, output], samples.gains[row, output]
            for _ in range(repeats if weight > 0.0 and not memory.kalman.places[output].size else 0):
                value, count = predict_with(design, memory.surface, scratch, output, samples.x[row], gains, False)
                descend(
                    design, memory, passes, scratch, output, count, weight * (samples.target[row, output] - value), 1.0
                )
