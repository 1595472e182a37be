"""What is done with each sample: it is aligned, and its design row is screened and whitened into the open block."""

import math

from loftline.arrays import Floats
from loftline.basis.design import add_row, scaled
from loftline.jit import inline, kernel
from loftline.learn import hold, levels, tuning
from loftline.learn.clock import is_break
from loftline.learn.coarse.kalman import dot
from loftline.learn.faults import detector
from loftline.learn.faults.changes import offset_at, total_gains
from loftline.learn.noise import inputs as input_noise
from loftline.learn.noise import instruments, scales, whitening, withholding
from loftline.learn.source import RESTART, Source
from loftline.learn.state import Work
from loftline.learn.timing import slewing
from loftline.learn.timing.aligner import LAGGED_RATE, RATE, add_answers, align
from loftline.packed import Packed, unpack

NO_ROW = -1


@kernel
def remove_jitter(packed: Packed[Work], x: Floats) -> None:
    """Turn the measurements into what they would have been had the quiet controls held still, by the model."""
    work = unpack(packed)
    scratch, design = work.scratch, work.levels.detail.design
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
        _restart(source, clock.epoch)
        detector.add_onset(work.detector, source.onsets, work.levels.coarse.kalman.places, source.means, 0, clock)
        source.onsets.onsets[0].seen -= 1
        elapsed = 0.0
    then = align(work.alignment, source.past, x, y, t, elapsed, aligned)
    if then < 0:
        return False
    tables, first = work.levels.detail.design.tables, status.samples == 0
    learning = moving and not work.changes.tracking[0]
    slewing.trail(work.slewing, work.alignment, source.past, tables.inputs, 1 / clock.rate, source.trailing)
    instruments.explain(work.first_stage, source.lagged, tables.inputs, aligned, first)
    if learning:
        input_noise.observe(work.input_noise, source.past, tables.inputs, clock.rate)
    levels.move_to(work.levels, aligned)
    frequency = work.scratch.settings[0]
    share = 1.0 if first or frequency == 0.0 else -math.expm1(-frequency / clock.rate)
    for i in range(len(x)):
        _low_pass(source.smooth, i, aligned[i], share)
    held = hold.add(work.hold, clock.seen, source.smooth[1, : len(x)]) if new and learning else NO_ROW
    status.samples, status.open, status.moving = status.samples + 1, status.open + 1, status.moving | moving
    surprised = False
    for output in range(len(y)):
        surprised |= _take_output(work, source, output, source.past.y[then, output], share, learning, held)
    return bool(surprised or status.open >= clock.block)


@inline
def _restart(source: Source, epoch: int) -> None:
    """Rows before the first count as zero, and so does their noise."""
    status = source.status[0]
    status.epoch, status.samples, status.open, status.moving = epoch, 0, 0, 0
    for column in range(len(source.block)):
        source.block[column] = 0.0
        for k in range(len(source.means)):
            source.means[k, column] = 0.0
    for watch in source.watches:
        watch.kept = watch.innovation = watch.block_innovation = watch.votes = watch.age = watch.believed = 0.0
        watch.withheld = 0.0
    detector.clear(source.onsets)


@inline
def _low_pass(stages: Floats, signal: int, value: float, share: float) -> float:
    stages[0, signal] = value + (1.0 - share) * (stages[0, signal] - value)
    stages[1, signal] = stages[0, signal] + (1.0 - share) * (stages[1, signal] - stages[0, signal])
    return float(stages[1, signal])


@inline
def _take_output(work: Work, source: Source, output: int, y: float, share: float, learning: bool, held: int) -> bool:
    """True if the sample was wild, and so a change may have its onset at the next."""
    scale, rate, kalman = work.scales[output], work.clock[0].rate, work.levels.coarse.kalman
    place, design, changes = kalman.places[output], work.levels.detail.design, work.changes
    x, row, parameters = work.scratch.aligned, work.scratch.row, kalman.mean[place.vector :]
    predicted = levels.mean(work.levels, output, x, changes.gains[output], work.scratch.by_gain)
    _fill_row(work, source, output, predicted)
    by_gains = dot(row[place.gains :], parameters[place.gains :], place.rates - place.gains)
    further = dot(row[place.offsets :], parameters[place.offsets :], place.size - place.offsets)
    if y == y and scale.samples == 0.0:  # the first is the origin, so that offsetting an output changes nothing else
        origin = y - offset_at(design, output, x, changes.offsets[output]) - further - predicted.value
        changes.offsets[output, 0] += origin
    offset = offset_at(design, output, x, changes.offsets[output])
    expected = offset + further + predicted.value
    row[place.size] = y - offset - predicted.beside_coarse
    residual, verdict = _whiten(work, source, output, y - expected)
    first, kept = len(x) + 3 * output, verdict != scales.LEFT_OUT
    if kept and learning and scale.count > 0.0:
        add_answers(work.alignment, source.past, design.tables.inputs, output, y - scale.mean)
    # A stored target is never revised, so it must not rest on the instruments' parameters, which settle late.
    feedback = dot(row[place.unexplained :], parameters[place.unexplained :], place.size - place.unexplained)
    target = _low_pass(source.smooth, first, predicted.value + by_gains + feedback + residual, share)
    y = _low_pass(source.smooth, first + 1, expected + residual, share)
    residual = _low_pass(source.smooth, first + 2, residual, share)
    scale.recent_noise += (residual * residual - scale.recent_noise) / (tuning.RECENT_NOISE_S * rate)
    if kept and learning:
        scales.add_sample(scale, rate, y, residual, kalman.tracks[output].leverage)
    if held != NO_ROW:
        samples = work.hold.samples
        samples.target[held, output], samples.weight[held, output] = target, kept
        total_gains(changes, design, output, parameters[place.gains :], samples.gains[held, output])
        if kept:
            levels.observe(work.levels, output, predicted)
    return bool(verdict == scales.BELIEVED or 0.0 < source.watches[output].missed <= source.watches[output].votes)


@inline
def _whiten(work: Work, source: Source, output: int, residual: float) -> tuple[float, int]:
    """Screen the row and add it to the block. Returns the residual, or what stands in for it, and the verdict."""
    scale, watch, rate = work.scales[output], source.watches[output], work.clock[0].rate
    kalman, past, verdict = work.levels.coarse.kalman, work.scratch.past, scales.LEFT_OUT
    noise = whitening.predict(work.whitening, output, kalman.places[output], source.means, kalman.mean, past)
    if residual == residual:
        burst = min(work.scratch.settings[1 + output], scales.longest_burst(rate))
        withheld, place = source.withheld[output], kalman.places[output]
        explained = withholding.follows_a_control(withheld, watch, place)
        verdict = scales.screen(scale, watch, residual - noise, burst, explained, rate)
        withholding.note(withheld, watch, place, work.scratch.row, residual - noise, verdict)
    kept, scale.bias = verdict != scales.LEFT_OUT, scale.lasting * past[whitening.SLOW]
    watch.kept, watch.missed = watch.kept + kept, (watch.missed + 1.0) * (not kept)
    lost = watch.missed > tuning.MOST_PREDICTED_SAMPLES  # predictions from predictions could grow without bound
    watch.age = 0.0 if lost else watch.age + 1.0
    setting = work.whitening, output, kalman.places[output], source.means
    whitening.filter_row(*setting, work.scratch.row, kept, lost, source.block)
    variance = max(scale.scatter + scale.floor, (watch.innovation / tuning.WILD) ** 2)
    # The first residuals may be mere rounding, and would be given any weight.
    if kept and scale.scatter > 0.0 and scales.is_screening(scale) and not work.changes.tracking[0]:
        whitening.observe(work.whitening, output, past, residual, variance * (1.0 + kalman.tracks[output].leverage))
    return residual if kept else noise * (not lost), verdict


@inline
def _fill_row(work: Work, source: Source, output: int, predicted: levels.Prediction) -> None:
    """All but the target. See `learn.columns`."""
    place, design, row = work.levels.coarse.kalman.places[output], work.levels.detail.design, work.scratch.row
    inputs, gains, rates = design.tables.inputs, work.changes.gains[output], source.past.filters
    for column in range(place.width):
        row[column] = 0.0
    add_row(work.levels.coarse.probe.row, predicted.entries, 1.0, row)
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
        if place.unexplained > place.lags:
            row[place.lags + k] = gains[index] * rates[LAGGED_RATE, index] / inputs[index].half_range
    levels.add_terms(work.levels, output, predicted, row[place.size + 1 :])
