"""What is done at the end of each block of samples: the test for a change, and then the coarse level's update."""

import math

from loftline.arrays import Floats
from loftline.jit import inline, kernel
from loftline.learn import levels, tuning
from loftline.learn.coarse.kalman import dot, gather, measure, solve_soon, update
from loftline.learn.coarse.level import add_slopes
from loftline.learn.coarse.rows import AS_EVIDENCE, FOR_EQUATIONS
from loftline.learn.faults import detector, local_gains
from loftline.learn.noise import instruments
from loftline.learn.noise.scales import add_block, block_variance, usual_now
from loftline.learn.samples import copy
from loftline.learn.served import show
from loftline.learn.source import Source
from loftline.learn.state import Work
from loftline.learn.timing import slewing
from loftline.packed import Packed, unpack

UNMEASURED = -1.0  # in place of a leverage


@kernel
def end_block(packed: Packed[Work], stream: Packed[Source], covariance: Floats, new: bool) -> None:
    """Move it to the held rows. One that is not `new` is only summed."""
    work, source = unpack(packed), unpack(stream)
    clock, status, rows, kalman = work.clock[0], source.status[0], work.rows, work.levels.coarse.kalman
    number, length, watching = rows.filled[0], status.open, not work.changes.tracking[0]
    block, rows.filled[0], status.open = rows.blocks[number], number + 1, 0
    block.seen, block.stream, block.start, block.length = clock.seen, status.name, status.samples - length, length
    block.moving, status.moving = status.moving, 0
    for output in range(len(work.scales)):
        _weigh(work, source, covariance, output, number, new)
    copy(work.scratch.aligned, source.judged)
    if new and watching:
        setting = work.levels.detail.design, work.whitening, work.excitation.quiet
        if detector.test(work.detector, source.onsets, *setting, length, work.scratch.row) or work.detector.alarm[0]:
            _hasten(work, 0 if work.detector.alarm[0] else tuning.REPLAY_SAMPLES)
        watching = not work.detector.alarm[0]
    for output in range(len(work.scales)):
        if watching and source.watches[output].kept > 0.0:
            _learn(work, source, output, number, new)
        source.watches[output].kept = 0.0
    if watching:
        instruments.end_block(work.first_stage, source.lagged)
    if new and watching:
        detector.add_onset(work.detector, source.onsets, kalman.places, source.means, status.samples, clock)
        show(work.served, kalman, clock.seen, False)


@inline
def _hasten(work: Work, samples: int) -> None:
    clock = work.clock[0]
    clock.updates_due = min(clock.updates_due, clock.seen + samples)


@inline
def _weigh(work: Work, source: Source, covariance: Floats, output: int, number: int, new: bool) -> None:
    """Take one output's mean row, and weigh it for the equations and as evidence of a change."""
    kalman, rows, scale, watch = work.levels.coarse.kalman, work.rows, work.scales[output], source.watches[output]
    place, track, trust = kalman.places[output], kalman.tracks[output], work.detector.trust[output]
    row, sums, count = rows.values[number, place.vector :], source.block[place.vector :], watch.kept
    for column in range(place.width):
        row[column], sums[column] = sums[column] / max(count, 1.0), 0.0
    innovation = -dot(row, kalman.mean[place.vector :], place.size + 1)
    variance = block_variance(scale) + _start_up(work, source, output) + _slews(work, source, output)
    weight = count / variance if scale.usual + scale.floor > 0.0 else 0.0
    work.scratch.leverages[output] = UNMEASURED
    if not rows.blocks[number].moving:
        track.leverage, trust.flown, trust.verified = 0.0, 1.0, 1.0
    elif new and weight > 0.0 and not work.changes.tracking[0]:
        surprising = innovation * innovation * weight > tuning.NEWS_DEVIATIONS**2 * (1.0 + track.leverage)
        gather(kalman, output, row, weight, count, surprising)
        eager = track.leverage > tuning.NEWS_LEVERAGE or trust.flown < 0.5 or trust.exploring > 0.0
        if surprising or track.samples >= (tuning.REPLAY_SAMPLES if eager else tuning.MOST_GATHERED_SAMPLES):
            _measure(work, source, covariance, output)
    leverage = new * track.leverage
    # A model that is far off must not be given the weight of its noise alone.
    most_weight = tuning.WILD**2 * (1.0 + leverage) / (innovation**2 + 1e-300)
    rows.weights[number, FOR_EQUATIONS, output] = min(weight, most_weight)
    typical = tuning.LEAST_TYPICAL**2 * scale.variance * work.whitening.gains[output]
    variance = max(variance, tuning.LEAST_TESTED_SHARE * usual_now(scale), typical)
    evidence = count / (variance * (1.0 + tuning.LEVERAGE_MARGIN * leverage)) if weight > 0.0 else 0.0
    rows.weights[number, AS_EVIDENCE, output] = evidence
    sound = trust.exploring == 0.0 and (watch.shaken == 0.0 or watch.believed > 0.0)
    detector.set_block(work.detector, output, place, row, innovation, evidence * sound)
    if new and rows.blocks[number].moving:
        local_gains.add_block(work.local_gains, work.detector, work.levels.detail.design, output, work.scratch.aligned)


@inline
def _slews(work: Work, source: Source, output: int) -> float:
    """What slewing servos may add to a block's variance, with its margin."""
    return float(slewing.error_variance(work.slewing, source.trailing, output) * source.watches[output].kept)


@inline
def _start_up(work: Work, source: Source, output: int) -> float:
    """A filter that has just started knows nothing of the noise before. That adds this to a block's variance."""
    watch, unknown = source.watches[output], 0.0
    for k in range(len(work.whitening.poles)):
        if watch.age < tuning.WILD * tuning.LONGEST_POLE_S * work.clock[0].rate:
            unknown += work.whitening.coefficients[output, k] * work.whitening.poles[k] ** (watch.age - watch.kept)
    return float(unknown * unknown * work.scales[output].slow * watch.kept)


@inline
def _measure(work: Work, source: Source, covariance: Floats, output: int) -> None:
    """How well the model knows the place where the gathered blocks were."""
    kalman, count, rate = work.levels.coarse.kalman, source.watches[output].kept, work.clock[0].rate
    track, work.scratch.leverages[output] = kalman.tracks[output], measure(kalman, covariance, output)
    # One block's leverage lies between theirs and its share of that.
    track.leverage = work.scratch.leverages[output] * math.sqrt(count / track.samples)
    place = work.scratch.aligned, source.judged
    visits, verified = levels.familiarity(work.levels, output, *place, count, work.scales[output])
    variance = levels.further_variance(work.levels, output, work.scratch.aligned, work.changes.gains[output])
    track.leverage += variance * count * work.whitening.gains[output] / block_variance(work.scales[output])
    detector.judge_place(work.detector.trust[output], track.samples / rate, rate, visits, verified)


@inline
def _learn(work: Work, source: Source, output: int, number: int, new: bool) -> None:
    kalman, rows, rate, scale = work.levels.coarse.kalman, work.rows, work.clock[0].rate, work.scales[output]
    place, track, block = kalman.places[output], kalman.tracks[output], rows.blocks[number]
    innovation = work.detector.innovations[output, detector.INNOVATION]
    weight = rows.weights[number, FOR_EQUATIONS, output]
    watch, trust, variance = source.watches[output], work.detector.trust[output], block_variance(scale)
    start_up, slews = _start_up(work, source, output), _slews(work, source, output)
    excess = (1.0 + new * track.leverage) * (1.0 + (start_up + slews / tuning.SLEW_MARGIN**2) / variance)
    add_block(scale, watch, rate / block.length, innovation * math.sqrt(watch.kept / excess))
    if block.moving and source.status[0].samples % tuning.SLOPE_SAMPLES < block.length:
        noise, share = work.input_noise.variances[output], max(tuning.SLOPE_SAMPLES, block.length) / block.length**2
        add_slopes(work.levels.coarse, output, work.scratch.aligned, work.changes.gains[output], weight, noise, share)
    if block.moving:
        expected = (variance + start_up) * (1.0 + new * track.leverage) / watch.kept
        slewing.refine(work.slewing, source.trailing, output, innovation, expected, block.length / rate)
    if not new:
        return
    if trust.exploring > 0.0:
        trust.exploring = max(trust.exploring - block.length, 0.0)
        solve_soon(kalman, output)
        _hasten(work, 2 * tuning.REPLAY_SAMPLES)
    if block.moving:
        signatures, terms = place.rates - place.offsets, rows.values[number, place.vector + place.size + 1 :]
        if detector.measure_misfit(work.detector, source.onsets, output, signatures, block.length / rate):
            _hasten(work, tuning.REPLAY_SAMPLES)
        levels.score_terms(work.levels, output, terms, innovation, weight)
    if work.scratch.leverages[output] != UNMEASURED:
        update(kalman, output, work.scratch.leverages[output], weight * (variance + start_up + slews) / watch.kept)
        if track.pending == tuning.MAX_PENDING:
            _hasten(work, 0)
