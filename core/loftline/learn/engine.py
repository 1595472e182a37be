"""The compiled loop over samples. It hands back to the learner only for chores, alarms and large passes."""

from loftline.arrays import Floats
from loftline.basis.design import Design
from loftline.dab import project_vertices, vertices_of_cells
from loftline.jit import EntryPoint, inline, kernel
from loftline.learn.blocks import end_block
from loftline.learn.descent import mark, replay
from loftline.learn.fairing import fair
from loftline.learn.gate import IGNORED, MOVING, Gate, admit
from loftline.learn.intake import take_sample
from loftline.learn.served import served_affine
from loftline.learn.state import (
    BLOCK_SAMPLES,
    UNPUBLISHED,
    UNSMOOTHED,
    Memory,
    Passes,
    Scratch,
)

REPLAYS = 16  # for each new sample, at full effort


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
            take_sample(design, memory, passes, scratch, x[row], y[row], motion == MOVING)
        row += 1
        if clock.seen % BLOCK_SAMPLES == 0:
            if motion == MOVING and len(memory.store.bucket):
                replay(design, memory, passes, scratch, int(effort * REPLAYS * BLOCK_SAMPLES))
            end_block(design, memory, passes, scratch)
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
            mark(memory.dirty, passes, UNPUBLISHED, cell)
    for cell in cells:
        memory.dirty[which, cell] = False
    count = vertices_of_cells(passes.plan, cells, passes.seen, passes.vertices)
    passes.counts[which], passes.counts[2] = 0, count
    if count > inline_vertices:
        return False
    feed_back, vertices = which == UNSMOOTHED, passes.vertices[:count]
    project_vertices(passes.plan, surface.local, surface.visits, vertices, surface.reduced, feed_back, passes.scratch)
    return True
