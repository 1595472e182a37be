"""The compiled loop over samples. It hands back to the learner only for chores, alarms and large passes."""

from loftline.arrays import Floats, Ints
from loftline.dab import coefficients_of_vertices, project_vertices, vertices_of_cells
from loftline.jit import EntryPoint, inline, kernel
from loftline.learn.blocks import end_block
from loftline.learn.descent import replay
from loftline.learn.fairing import fair
from loftline.learn.gate import IGNORED, MOVING, Gate, admit
from loftline.learn.intake import take_sample
from loftline.learn.served import served_affine
from loftline.learn.state import BLOCK_SAMPLES, PASSED, UNPUBLISHED, UNSMOOTHED, VERTICES, Memory, Passes, Work
from loftline.packed import Packed, unpack

REPLAYS = 16  # for each new sample, at full effort

FINISHED, LARGE_PASS = 1, 2  # bits: there are no rows left; the listed vertices are for the caller to pass over


@EntryPoint
@kernel
def advance(
    work: Packed[Work],
    covariance: Floats,
    gate: Gate,
    x: Floats,
    y: Floats,
    t: Floats,
    row: int,
    effort: float,
    inline_vertices: int,
    served: Floats,
) -> tuple[int, int]:
    """Learn from `row` on, and return the next row and why it stopped. With none left, make ready to publish."""
    design, memory, passes, scratch = unpack(work)
    clock = memory.clock[0]
    while row < len(x):
        clock.seen += 1
        motion = admit(gate, design.tables.inputs, scratch.roles, memory.quiet, x[row], t[row], scratch.calm)
        if motion != IGNORED:
            take_sample(design, memory, passes, scratch, x[row], y[row], motion == MOVING)
        row += 1
        if clock.seen % BLOCK_SAMPLES == 0:
            if motion == MOVING and len(memory.store.bucket):
                replay(design, memory, passes, scratch, int(effort * REPLAYS * BLOCK_SAMPLES))
            end_block(design, memory, passes, scratch, covariance)
        if clock.seen % clock.pass_every == 0 and not _smooth(memory, passes, UNSMOOTHED, inline_vertices):
            return row, LARGE_PASS
        if clock.seen >= clock.chores_due:
            return row, 0
    served_affine(design, memory, served)
    return row, FINISHED if _smooth(memory, passes, UNPUBLISHED, inline_vertices) else FINISHED | LARGE_PASS


@inline
def _smooth(memory: Memory, passes: Passes, which: int, inline_vertices: int) -> bool:
    """List the vertices of one set of dirty cells, and pass over them here if they are few."""
    cells, surface = passes.cells[which, : passes.counts[which]], memory.surface
    if which == UNSMOOTHED and len(memory.store.bucket):
        for output in range(len(memory.levels)):
            level, polished = memory.levels[output], memory.kalman.places[output].size
            passes.noise_shares[output] = 0.0 if polished else min(level.noise / (level.variance + 1e-300), 1.0)
        fair(passes.fairing, passes.plan, memory.adam, passes.noise_shares, surface.visits, cells, surface.local)
    for cell in cells:  # every unpublished cell is unsmoothed too, and either pass publishes
        memory.dirty[which, cell] = memory.dirty[UNPUBLISHED, cell] = False
    count = vertices_of_cells(passes.plan, cells, passes.seen, passes.vertices)
    passes.counts[which], passes.counts[UNPUBLISHED], passes.counts[VERTICES] = 0, 0, count
    for vertex in passes.vertices[:count]:
        if not passes.is_passed[vertex]:
            passes.is_passed[vertex], passes.passed[passes.counts[PASSED]] = True, vertex
            passes.counts[PASSED] += 1
    if count > inline_vertices:
        return False
    feed_back, vertices = which == UNSMOOTHED, passes.vertices[:count]
    project_vertices(passes.plan, surface.local, passes.weights, vertices, surface.reduced, feed_back, passes.scratch)
    return True


@EntryPoint
@kernel
def take_passed(work: Packed[Work], out: Ints) -> int:
    """Write the B-spline coefficients that passes have set since the last call, and count them."""
    passes = unpack(work).passes
    vertices, passes.counts[PASSED] = passes.passed[: passes.counts[PASSED]], 0
    for vertex in vertices:
        passes.is_passed[vertex] = False
    return coefficients_of_vertices(passes.plan, vertices, out)
