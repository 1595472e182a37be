"""What is done with each sample as it arrives."""

from loftline.arrays import Floats
from loftline.jit import inline
from loftline.learn import hold, levels
from loftline.learn.faults.watch import SUSPECTED, offset_at, watch_sample
from loftline.learn.noise.excitation import add_motion
from loftline.learn.noise.residuals import add_to_scale, is_stuck, screen
from loftline.learn.state import Work


@inline
def take_sample(work: Work, x: Floats, y: Floats, moving: bool) -> None:
    """After `gate.admit`. A sample that is not `moving` is only watched for faults."""
    clock, faults, design = work.clock[0], work.faults, work.levels.detail.design
    calm, by_gain, residuals = work.scratch
    jitters = False
    for i in range(len(x)):
        jitters |= calm[i] != x[i]
    if jitters:  # the residual is that of the real row, but is learnt as if the quiet controls had held still
        levels.move_to(work.levels, x)
        for output in range(len(y)):
            predicted = levels.mean(work.levels, output, x, faults.gains[output], by_gain[:0])
            offset = offset_at(design, output, x, faults.offsets[output])
            residuals[output] = y[output] - offset - predicted.coarse - predicted.detail
    levels.move_to(work.levels, calm)
    if moving:
        add_motion(work.excitation, design.tables.inputs, x)
        hold.add(work.hold, clock.seen, calm)
    for output in range(len(y)):
        statistics, status, gains = work.statistics[output], faults.status[output], faults.gains[output]
        predicted = levels.mean(work.levels, output, calm, gains, by_gain)
        value = offset_at(design, output, calm, faults.offsets[output]) + predicted.coarse + predicted.detail
        residual = residuals[output] if jitters else y[output] - value
        if statistics.count == 0.0:  # the first sample is the origin, so that offsetting an output changes nothing else
            faults.offsets[output, 0], residual = faults.offsets[output, 0] + residual, 0.0
        stuck = is_stuck(statistics, y[output], residual)
        residual = 0.0 if stuck else residual
        weight = screen(statistics, clock, residual) * (not stuck)
        watch_sample(
            faults, design, clock, output, statistics, work.excitation.explored, calm, by_gain, residual, weight
        )
        if status.alarm == SUSPECTED:
            clock.updates_due = clock.seen
        if moving:
            weight, block = 0.0 if status.settling else weight, faults.detector.blocks[output]
            add_to_scale(statistics, clock.rate, y[output], weight)
            hold.record(work.hold, output, predicted.coarse + residual, predicted.detail, weight, gains)
            levels.observe(work.levels, output, predicted, residual, weight)
            block.learnt, block.moved = block.learnt + weight, 1.0
