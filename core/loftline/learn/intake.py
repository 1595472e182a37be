"""What is done with each sample: it is aligned, and its design row is screened and whitened into the open block."""

import math

from loftline.arrays import Floats
from loftline.basis.design import scaled
from loftline.jit import inline, kernel
from loftline.learn import hold, tuning
from loftline.learn.clock import is_break
from loftline.learn.estimator import levels
from loftline.learn.faults import detector
from loftline.learn.faults.changes import move_origin, offset_at, total_gains
from loftline.learn.noise import inputs as input_noise
from loftline.learn.noise import instruments, scales, whitening, withholding
from loftline.learn.source import RESTART, Source, count_sample, low_pass, restart
from loftline.learn.state import Work
from loftline.learn.timing import slewing
from loftline.learn.timing.aligner import LAGGED_RATE, RATE, add_answers, align
from loftline.learn.vectors import dot
from loftline.packed import Packed, unpack

NO_ROW = -1


@kernel
def remove_jitter(packed: Packed[Work], x: Floats) -> None:
    """Turn the measurements into what they would have been had the quiet controls held still, by the model."""
    work = unpack(packed)
    scratch, design = work.scratch, work.design
    for sign, at in ((-1.0, x), (1.0, scratch.calm)):
        levels.move_to(work.levels, at)
        for output in range(len(scratch.y)):
            predicted = levels.mean(work.levels, output, at, work.served.gains[output], scratch.by_gain[:0])
            scratch.y[output] += sign * (predicted.value + offset_at(design, output, at, work.changes.offsets[output]))


@kernel
def take_sample(
    packed: Packed[Work],
    stream: Packed[Source],
    x: Floats,
    y: Floats,
    t: float,
    elapsed: float,
    moving: bool,
    new: bool,
) -> bool:
    """True if the block is to end. A sample is only watched unless `moving`, and only summed unless `new`."""
    work, source = unpack(packed), unpack(stream)
    clock, status, aligned = work.clock[0], source.status[0], work.scratch.aligned
    if status.epoch == RESTART or is_break(clock, elapsed):  # a new epoch alone leaves the servos where they were
        slewing.clear(source.trailing)
    if status.epoch != clock.epoch or is_break(clock, elapsed):
        restart(source, clock.epoch)
        detector.add_onset(work.detector, source.onsets, work.places, source.means, 0, clock)
        elapsed = 0.0
    then = align(work.alignment, source.past, x, y, t, elapsed, aligned)
    if then < 0:
        return False
    tables, first = work.design.tables, status.samples == 0
    learning = moving and not work.changes.tracking[0]
    slewing.trail(work.slewing, work.alignment, source.past, tables.inputs, 1 / clock.rate, source.trailing)
    instruments.explain(work.first_stage, source.lagged, tables.inputs, aligned, first)
    if learning:
        input_noise.observe(work.input_noise, source.past, tables.inputs, clock.rate)
    levels.move_to(work.levels, aligned)
    frequency = work.scratch.settings[0]
    share = 1.0 if first or frequency == 0.0 else -math.expm1(-frequency / clock.rate)
    for i in range(len(x)):
        low_pass(source, i, aligned[i], share)
    held = hold.add(work.hold, clock.seen, source.smooth[1, : len(x)]) if new and learning else NO_ROW
    count_sample(source, moving)
    surprised = False
    for output in range(len(y)):
        surprised |= _take_output(work, source, output, source.past.y[then, output], share, learning, held)
    return bool(surprised or status.open >= clock.block)


@inline
def _take_output(work: Work, source: Source, output: int, y: float, share: float, learning: bool, held: int) -> bool:
    """True if the sample was wild, and so a change may have its onset at the next."""
    scale, rate = work.scales[output], work.clock[0].rate
    place, design, changes = work.places[output], work.design, work.changes
    x, row, parameters = work.scratch.aligned, work.scratch.row, work.parameters[place.vector :]
    predicted = levels.mean(work.levels, output, x, changes.gains[output], work.scratch.by_gain)
    _fill_row(work, source, output, predicted)
    by_gains = dot(row[place.gains :], parameters[place.gains :], place.rates - place.gains)
    further = dot(row[place.offsets :], parameters[place.offsets :], place.size - place.offsets)
    if y == y and scale.samples == 0.0:  # the first is the origin, so that offsetting an output changes nothing else
        origin = y - offset_at(design, output, x, changes.offsets[output]) - further - predicted.value
        move_origin(changes, output, origin)
    offset = offset_at(design, output, x, changes.offsets[output])
    expected = offset + further + predicted.value
    row[place.size] = y - offset - predicted.beside_row
    residual, verdict = _whiten(work, source, output, y - expected)
    first, kept = len(x) + 3 * output, verdict != scales.LEFT_OUT
    if kept and learning and scale.count > 0.0:
        add_answers(work.alignment, source.past, design.tables.inputs, output, y - scale.mean)
    # A stored target is never revised, so it must not rest on the instruments' parameters, which settle late.
    feedback = dot(row[place.unexplained :], parameters[place.unexplained :], place.size - place.unexplained)
    target = low_pass(source, first, predicted.value + by_gains + feedback + residual, share)
    y = low_pass(source, first + 1, expected + residual, share)
    residual = low_pass(source, first + 2, residual, share)
    scales.add_residual(scale, rate, residual, work.scratch.past[whitening.SLOW])
    if kept and learning:
        scales.add_sample(scale, rate, y, residual, levels.leverage(work.levels, output))
    if held != NO_ROW:
        total_gains(changes, design, output, parameters[place.gains :], work.scratch.gains)
        hold.set_output(work.hold, held, output, target, kept, work.scratch.gains)
        if kept:
            levels.observe(work.levels, output, predicted)
    return bool(verdict == scales.BELIEVED or 0.0 < source.watches[output].missed <= source.watches[output].votes)


@inline
def _whiten(work: Work, source: Source, output: int, residual: float) -> tuple[float, int]:
    """Screen the row and add it to the block. Returns the residual, or what stands in for it, and the verdict."""
    scale, watch, rate = work.scales[output], source.watches[output], work.clock[0].rate
    place, past, verdict = work.places[output], work.scratch.past, scales.LEFT_OUT
    noise = whitening.predict(work.whitening, output, place, source.means, work.parameters, past)
    if residual == residual:
        burst = min(work.scratch.settings[1 + output], scales.longest_burst(rate))
        withheld = source.withheld[output]
        explained = withholding.follows_a_control(withheld, watch, place)
        verdict = scales.screen(scale, watch, residual - noise, burst, explained, rate)
        withholding.note(withheld, watch, place, work.scratch.row, residual - noise, verdict)
    kept = verdict != scales.LEFT_OUT
    lost = scales.count_verdict(watch, kept)
    whitening.filter_row(work.whitening, output, place, source.means, work.scratch.row, kept, lost, source.block)
    variance = max(scale.scatter + scale.floor, (watch.innovation / tuning.WILD) ** 2)
    # The first residuals may be mere rounding, and would be given any weight.
    if kept and scale.scatter > 0.0 and scales.is_screening(scale) and not work.changes.tracking[0]:
        variance *= 1.0 + levels.leverage(work.levels, output)
        whitening.observe(work.whitening, output, past, residual, variance)
    return residual if kept else noise * (not lost), verdict


@inline
def _fill_row(work: Work, source: Source, output: int, predicted: levels.Prediction) -> None:
    """All but the target. See `learn.columns`."""
    place, design, row = work.places[output], work.design, work.scratch.row
    inputs, gains, rates = design.tables.inputs, work.changes.gains[output], source.past.filters
    for column in range(place.width):
        row[column] = 0.0
    levels.add_columns(work.levels, output, predicted, row)
    row[place.offsets] = 1.0
    for k in range(design.outputs[output].slopes):
        index = design.named[output, k]
        row[place.offsets + 1 + k] = scaled(inputs, index, work.scratch.aligned[index], 1.0)
        if place.size > place.unexplained:
            row[place.unexplained + k] = source.lagged.unexplained[index]
    for k in range(design.outputs[output].controls):
        index = design.controls[output, k]
        row[place.gains + k] = work.scratch.by_gain[index]
        if place.lags > place.rates:
            row[place.rates + k] = gains[index] * rates[RATE, index] / inputs[index].half_range
        if place.slews > place.lags:
            row[place.lags + k] = gains[index] * rates[LAGGED_RATE, index] / inputs[index].half_range
    if place.unexplained > place.slews:
        controls = design.controls[output, : design.outputs[output].controls]
        slewing.fill_columns(work.slewing, source.trailing, controls, gains, row[place.slews :])
