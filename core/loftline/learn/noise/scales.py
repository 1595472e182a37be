"""Each output's running size and that of its noise, and the one rule that leaves a sample out."""

import numpy as np

from loftline.arrays import Records
from loftline.basis.row import Record
from loftline.jit import inline
from loftline.learn import tuning
from loftline.saved import require

SCALES = np.dtype(
    [
        (name, "f8")
        for name in (
            "count",  # of the samples learnt,
            "mean",  # and of their low-passed measurements
            "variance",
            "noise",  # the variance of their low-passed residuals,
            "recent_noise",  # and the same of just the latest
            "correlation",  # samples that are worth one independent one
            "slow",  # the variance of the residual's slow mean,
            "lasting",  # the share of it that the next sample will show too
            "bias",  # that share of it now
            "samples",  # that have been screened,
            "scatter",  # the variance of their latest innovations, from their differences, which no change shows in
            "usual_scatter",
            "repeats",  # samples that have repeated the one before, and were believed
            "blocks",  # that have been measured,
            "local",  # and the variance of their innovations, as `scatter`, times the samples in one
            "usual",  # the same over a long time, and not from differences
            "floor",  # the least that it may be
        )
    ]
)
# What one stream remembers of one output.
WATCH = np.dtype(
    [
        (name, "f8")
        for name in (
            "kept",  # samples in the open block
            "innovation",  # of the last sample kept
            "block_innovation",
            "votes",  # wild samples less ordinary ones, lately
            "side",  # the last wild innovation
            "believed",  # 1 while those are taken for a change
            "withheld",  # of those that were left out, how many `noise.withholding` has
            "shaken",  # samples to come that are no evidence of one, as one was left out
            "missed",  # samples left out in a row
            "age",  # samples since its filter started
            "reading",  # the last measurement,
            "run",  # and how often it has come again since it first came
        )
    ]
)
LEFT_OUT, ORDINARY, BELIEVED = range(3)


@inline
def _typical(scale: Record, variance: float) -> float:
    return float(max(variance, tuning.LEAST_TYPICAL**2 * scale.variance))


@inline
def _is_absurd(scale: Record, error: float) -> bool:
    return bool(error * error > tuning.ABSURD**2 * max(scale.variance, scale.scatter) > 0.0)


@inline
def is_stuck(scale: Record, watch: Record, y: float) -> bool:
    """Whether a measurement has repeated itself for longer than this sensor's noise and rounding allow.

    A stuck sensor and a no-data value both do. Without noise a constant may be the truth, unless it is absurd.
    """
    watch.run, watch.reading = (watch.run + 1.0) * (y == watch.reading), y
    if watch.run == 0.0:
        return False
    chance = min((scale.repeats + 1.0) / (scale.samples + 1.0), 1.0) ** watch.run
    noisy = min(scale.usual, scale.usual_scatter) > tuning.NOISELESS**2 * scale.variance
    stuck = chance < tuning.STUCK_CHANCE and (noisy or _is_absurd(scale, y - scale.mean))
    scale.repeats += not stuck
    return bool(stuck)


@inline
def is_screening(scale: Record) -> bool:
    return bool(2 * scale.samples >= tuning.UNSCREENED_SAMPLES)


@inline
def longest_burst(rate: float) -> float:
    return max(tuning.BURST_S * rate, 2.0)


@inline
def screen(scale: Record, watch: Record, innovation: float, burst: float, explained: bool, rate: float) -> int:
    """A wild sample is far from both its prediction and the last.

    It is believed after more than a `burst` on one side, or at once if a control has `explained` those before it.
    """
    jump = (innovation - watch.innovation) ** 2 / 2
    bound = tuning.WILD**2 * _typical(scale, max(scale.scatter, scale.floor))
    if not is_screening(scale) or bound == 0.0:
        bound = np.inf
    wild = min(innovation * innovation, (tuning.WILD / tuning.ABRUPT) ** 2 * jump) > bound
    if wild and _is_absurd(scale, innovation):
        burst, explained = tuning.ABSURD_SAMPLES, False
    turned, watch.side = innovation * watch.side <= 0.0, innovation if wild else watch.side
    if wild:
        watch.votes = min((not turned) * watch.votes + 1.0, 1.0 if explained else 2 * burst)
    else:
        watch.votes = max(watch.votes - 1.0, 0.0)
    kept = not wild or explained or watch.votes > burst
    if kept or turned or watch.missed == 0.0:  # a burst counts once, and louder noise each time that it strikes
        scale.samples += 1.0
        scale.scatter += (min(jump, bound) - scale.scatter) / min(_memory(scale.samples, rate), tuning.LOCAL_SAMPLES)
        scale.usual_scatter += (scale.scatter - scale.usual_scatter) / _memory(scale.samples, rate)
    watch.believed = (wild and kept) or (watch.believed > 0.0 and watch.votes > 0.0)
    watch.shaken = max(watch.shaken - 1.0, 0.0) if kept else min(longest_burst(rate), tuning.BURST_SAMPLES)
    if not kept:
        return LEFT_OUT
    watch.innovation = innovation
    return BELIEVED if wild else ORDINARY


@inline
def count_verdict(watch: Record, kept: bool) -> bool:
    """True if the output is lost: predictions from so many predictions could grow without bound."""
    watch.kept, watch.missed = watch.kept + kept, (watch.missed + 1.0) * (not kept)
    lost = watch.missed > tuning.MOST_PREDICTED_SAMPLES
    watch.age = 0.0 if lost else watch.age + 1.0
    return bool(lost)


@inline
def close_watch(watch: Record) -> None:
    watch.kept = 0.0


@inline
def restart_watch(watch: Record) -> None:
    watch.kept = watch.innovation = watch.block_innovation = watch.votes = watch.age = watch.believed = 0.0
    watch.withheld = 0.0


@inline
def add_residual(scale: Record, rate: float, residual: float, slow_mean: float) -> None:
    """Of any sample, learnt from or not."""
    scale.recent_noise += (residual * residual - scale.recent_noise) / (tuning.RECENT_NOISE_S * rate)
    scale.bias = scale.lasting * slow_mean


@inline
def _memory(count: float, rate: float) -> float:
    return float(min(1.0 + tuning.NOISE_MEMORY_SHARE * (count - 1.0), tuning.NOISE_MEMORY_S * rate))


@inline
def add_sample(scale: Record, rate: float, y: float, residual: float, leverage: float) -> None:
    scale.count += 1.0
    share, away = 1.0 / min(scale.count, tuning.SCALE_MEMORY_S * rate), y - scale.mean
    scale.mean += share * away
    scale.variance = (1 - share) * (scale.variance + share * away * away)
    square = residual * residual / (1.0 + leverage)
    if scale.count > tuning.UNSCREENED_SAMPLES:  # the start of a change must not pass for noise
        square = min(square, tuning.WILD**2 * _typical(scale, scale.noise))
    scale.noise += (square - scale.noise) / _memory(scale.count, rate)


@inline
def usual_now(scale: Record) -> float:
    """The usual variance, unless a loud stretch has left it far above the latest."""
    return float(min(scale.usual, tuning.QUIETER * scale.local))


@inline
def block_variance(scale: Record) -> float:
    """Of a block's innovation, times its samples. Noise that swells shows first in the samples' scatter."""
    swollen = scale.usual * scale.scatter / (tuning.LOUDER * scale.usual_scatter + 1e-300)
    return float(max(scale.local, swollen, tuning.LEAST_LOCAL_SHARE * usual_now(scale)) + scale.floor + 1e-300)


@inline
def add_block(scale: Record, watch: Record, rate: float, innovation: float) -> None:
    """`innovation` is times the root of its samples, and less what the model's own variance explains."""
    bound = tuning.WILD**2 * block_variance(scale) if scale.blocks > tuning.UNSCREENED_SAMPLES else np.inf
    jump, watch.block_innovation = (innovation - watch.block_innovation) ** 2 / 2, innovation
    scale.blocks += 1.0
    memory = _memory(scale.blocks, rate)
    scale.usual += (min(innovation * innovation, bound) - scale.usual) / memory
    scale.local += (min(jump, bound) - scale.local) / min(memory, max(tuning.LOCAL_S * rate, tuning.LOCAL_SAMPLES))


def check_scales(scales: Records) -> None:
    require(all((scales[name] >= 0).all() for name in SCALES.names or () if name not in ("mean", "bias")), "scales")
