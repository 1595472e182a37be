"""The compiled loop over samples. It hands back to the learner only for periodic updates, alarms and large passes."""

from loftline.arrays import Floats
from loftline.jit import EntryPoint, kernel
from loftline.learn import tuning
from loftline.learn.blocks import end_block
from loftline.learn.clock import tick
from loftline.learn.detail.level import smooth
from loftline.learn.faults.regression import slow_error
from loftline.learn.intake import take_sample
from loftline.learn.noise.gate import IGNORED, MOVING, Gate, admit, join, since_last
from loftline.learn.noise.residuals import local_bias
from loftline.learn.replay import replay
from loftline.learn.served import refresh, set_affine
from loftline.learn.state import Work
from loftline.packed import Packed, unpack

FINISHED, UPDATES_DUE, PASS_DUE = range(3)
NO_PASS = -1  # for `most_inline`, while one is in flight


@EntryPoint
@kernel
def advance(
    packed: Packed[Work],
    covariance: Floats,
    gate: Gate,
    x: Floats,
    y: Floats,
    t: Floats,
    row: int,
    effort: float,
    most_inline: int,
) -> tuple[int, int]:
    """Learn from `row` on, and return the next row and why it stopped."""
    work = unpack(packed)
    clock, excitation, detail = work.clock[0], work.excitation, work.levels.detail
    while row < len(x):
        tick(clock, since_last(gate, t[row]))
        inputs, calm = detail.design.tables.inputs, work.scratch.calm
        if gate.stream[0].rows == 0 and excitation.moments[0, 0] > tuning.DWELL_S * clock.rate:
            join(gate, inputs, excitation.quiet, x[row])
        motion = admit(gate, inputs, excitation.roles, excitation.quiet, x[row], clock.rate, calm)
        if motion != IGNORED:
            take_sample(work, x[row], y[row], motion == MOVING)
        row += 1
        if clock.seen % tuning.BLOCK_SAMPLES == 0:
            end_block(work, covariance)
            replay(work, covariance, effort * (motion == MOVING))
        if clock.seen % detail.passes.every[0] == 0 and (most_inline == NO_PASS or not smooth(detail, most_inline)):
            return row, PASS_DUE
        if clock.seen >= clock.updates_due:
            return row, UPDATES_DUE
    return row, FINISHED


@EntryPoint
@kernel
def serve(packed: Packed[Work]) -> int:
    """Bring all that a version holds up to date. Returns what `served.refresh` does."""
    work = unpack(packed)
    faults, served, places = work.faults, work.served, work.levels.coarse.kalman.places
    for output in range(len(work.statistics)):
        settling = faults.status[output].settling
        bias = slow_error(faults.regression, output) if settling else local_bias(work.statistics[output])
        served.bias[output] = bias
        head, gains, offsets = served.shown[places[output].vector :], faults.gains[output], faults.offsets[output]
        set_affine(work.levels.detail.design, output, head, gains, offsets, bias, served.affine[output])
    return refresh(served, work.levels)
