"""What is done at the end of each block of samples: the test for a change, and then the estimator's update."""

import math

from loftline.arrays import Floats
from loftline.jit import inline, kernel
from loftline.learn import rows, tuning
from loftline.learn.clock import hasten
from loftline.learn.estimator import levels
from loftline.learn.estimator.served import show
from loftline.learn.faults import detector, local_gains
from loftline.learn.noise import instruments
from loftline.learn.noise.scales import add_block, block_variance, usual_now
from loftline.learn.source import Source, close_block, take_mean_row
from loftline.learn.state import Work
from loftline.learn.timing import slewing
from loftline.learn.vectors import dot
from loftline.packed import Packed, unpack

UNMEASURED = -1.0  # in place of what `levels.measure` returns


@kernel
def end_block(packed: Packed[Work], stream: Packed[Source], covariance: Floats, new: bool) -> None:
    """Move it to the held rows. One that is not `new` is only summed."""
    work, source = unpack(packed), unpack(stream)
    clock, status, watching = work.clock[0], source.status[0], not work.changes.tracking[0]
    number = rows.add(work.rows, clock.seen, status)
    for output in range(len(work.scales)):
        _weigh(work, source, covariance, output, number, new)
    if new and watching:
        setting = work.design, work.whitening, work.excitation.quiet, status.open
        if detector.test(work.detector, source.onsets, *setting, work.scratch.row) or work.detector.alarm[0]:
            hasten(clock, 0 if work.detector.alarm[0] else tuning.REPLAY_SAMPLES)
        watching = not work.detector.alarm[0]
    for output in range(len(work.scales)):
        if watching and source.watches[output].kept > 0.0:
            _learn(work, source, output, number, new)
    close_block(source, work.scratch.aligned)
    if watching:
        instruments.end_block(work.first_stage, source.lagged)
    if new and watching:
        detector.add_onset(work.detector, source.onsets, work.places, source.means, status.samples, clock)
        show(work.served, work.levels, clock.seen, False)


@inline
def _weigh(work: Work, source: Source, covariance: Floats, output: int, number: int, new: bool) -> None:
    """Take one output's mean row, and weigh it for the equations and as evidence of a change."""
    place, scale, watch = work.places[output], work.scales[output], source.watches[output]
    row, count, trust = work.rows.values[number, place.vector :], watch.kept, work.detector.trust[output]
    take_mean_row(source, output, place, row)
    innovation = -dot(row, work.parameters[place.vector :], place.size + 1)
    variance = block_variance(scale) + _start_up(work, source, output) + _slews(work, source, output)
    weight = count / variance if scale.usual + scale.floor > 0.0 else 0.0
    work.scratch.measured[output], moving = UNMEASURED, work.rows.blocks[number].moving
    if not moving:
        levels.rest(work.levels, output)
        detector.trust_place(trust)
    elif new and weight > 0.0 and not work.changes.tracking[0]:
        news = innovation**2 * weight > tuning.NEWS_DEVIATIONS**2 * (1.0 + levels.leverage(work.levels, output))
        strange = trust.flown < 0.5 or trust.exploring > 0.0
        gathered = levels.gather(work.levels, output, row, weight, count, news, strange)
        if gathered > 0.0:
            _measure(work, source, covariance, output, gathered)
    leverage = new * levels.leverage(work.levels, output)
    # A model that is far off must not be given the weight of its noise alone.
    most_weight = tuning.WILD**2 * (1.0 + leverage) / (innovation**2 + 1e-300)
    typical = tuning.LEAST_TYPICAL**2 * scale.variance * work.whitening.gains[output]
    variance = max(variance, tuning.LEAST_TESTED_SHARE * usual_now(scale), typical)
    evidence = count / (variance * (1.0 + tuning.LEVERAGE_MARGIN * leverage)) if weight > 0.0 else 0.0
    rows.set_weights(work.rows, number, output, min(weight, most_weight), evidence)
    sound = trust.exploring == 0.0 and (watch.shaken == 0.0 or watch.believed > 0.0)
    detector.set_block(work.detector, output, place, row, innovation, evidence * sound)
    if new and moving:
        local_gains.add_block(work.local_gains, work.detector, work.design, output, work.scratch.aligned)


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
def _measure(work: Work, source: Source, covariance: Floats, output: int, gathered: float) -> None:
    """How well the model knows the place where so many samples have been gathered."""
    x, scale, rate, count = work.scratch.aligned, work.scales[output], work.clock[0].rate, source.watches[output].kept
    gains, weight = work.changes.gains[output], count * work.whitening.gains[output] / block_variance(scale)
    work.scratch.measured[output] = levels.measure(work.levels, covariance, output, x, gains, count, weight)
    visits, verified = levels.familiarity(work.levels, output, x, source.judged, count, scale)
    detector.judge_place(work.detector.trust[output], gathered / rate, rate, visits, verified)


@inline
def _learn(work: Work, source: Source, output: int, number: int, new: bool) -> None:
    clock, place, scale, watch = work.clock[0], work.places[output], work.scales[output], source.watches[output]
    block, weight = work.rows.blocks[number], work.rows.weights[number, rows.FOR_EQUATIONS, output]
    innovation, variance = work.detector.innovations[output, detector.INNOVATION], block_variance(scale)
    start_up, slews = _start_up(work, source, output), _slews(work, source, output)
    by_model = 1.0 + new * levels.leverage(work.levels, output)
    excess = by_model * (1.0 + (start_up + slews / tuning.SLEW_MARGIN**2) / variance)
    add_block(scale, watch, clock.rate / block.length, innovation * math.sqrt(watch.kept / excess))
    if block.moving and source.status[0].samples % tuning.SLOPE_SAMPLES < block.length:
        noise, share = work.input_noise.variances[output], max(tuning.SLOPE_SAMPLES, block.length) / block.length**2
        x, gains = work.scratch.aligned, work.changes.gains[output]
        levels.add_slopes(work.levels, output, x, gains, weight, noise, variance, share)
    if block.moving:
        expected = (variance + start_up) * by_model / watch.kept
        slewing.refine(work.slewing, source.trailing, output, innovation, expected, block.length / clock.rate)
    if not new:
        return
    if detector.is_first_move(work.detector.trust[output], block.length):
        levels.solve_soon(work.levels, output)
        hasten(clock, 2 * tuning.REPLAY_SAMPLES)
    if block.moving:
        signatures = place.rates - place.offsets
        if detector.measure_misfit(work.detector, source.onsets, output, signatures, block.length / clock.rate):
            hasten(clock, tuning.REPLAY_SAMPLES)
        levels.score(work.levels, output, work.rows.values[number, place.vector :], innovation, weight)
    measured, share = work.scratch.measured[output], weight * (variance + start_up + slews) / watch.kept
    if measured != UNMEASURED and levels.update(work.levels, output, measured, share):
        hasten(clock, 0)
