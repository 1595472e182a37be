"""Each output's running scale and noise, and the robust weight that they give a sample."""

import numpy as np

from loftline.basis.row import Record
from loftline.jit import inline, kernel

RECENT = 15  # residuals kept: a burst of up to half as many is taken for spikes, a longer one for a change
WILD = 4.0  # residuals beyond this many typical ones lose weight as their square
ABSURD, ABSURD_VOTES = 100.0, 30  # beyond this many output deviations, it takes this many to be believed
MEDIAN_TO_DEVIATION = 1.5  # normal noise's deviation over its median size
LEAST_TYPICAL = 0.02  # of the output's deviation: without noise, the model's own errors are no spikes
UNSCREENED = 20  # samples at the start, when nothing is typical yet. They are judged in hindsight
SCALE_MEMORY = 100_000.0  # samples
SWING_SAMPLES = 4  # between two residuals whose difference measures the local noise
LOCAL_MEMORY = 30.0  # samples. Noise on a coefficient swells within seconds as dynamic pressure falls
NOISE_MEMORY = 2000.0  # samples, or a fifth of all so far
SPANS = (5.0, 15.0, 45.0, 135.0, 405.0, 1215.0)  # in samples, of the running means that measure correlation
SPANS_PER_CORRELATION = 2.0  # a span measures a correlation only if it is this much longer
LEAST_CORRELATION = 0.25  # samples that are worth one
LOCAL_SPAN, CLEAR_POWER = 2, 1.2  # the running mean that corrects the served value, if it has more power than this
SLOW_POWER = 3.0  # in the shortest span: the noise is then itself slow, and nothing is corrected
# One block moves the slow error as if it were at most this many times larger, plus this share of the noise.
SLOW_ERROR_RISE, SLOW_ERROR_START = 4, 0.01
# Where a term has seen fewer samples than this, and than this share of its usual, its errors are no surprise.
FAMILIAR_VISITS, USUAL_SHARE = 250.0, 1 / 3
STEADY_VISITS = 50.0  # with fewer, a cell that only ADAM has taught may be far from its neighbour until the next pass

LEVEL = np.dtype(
    [
        ("count", "f8"),  # the weight of the samples learnt
        ("mean", "f8"),
        ("variance", "f8"),
        ("noise", "f8"),  # the variance of residuals, less what the model's uncertainty explains
        ("correlation", "f8"),  # samples that the polish takes to be worth one independent one
        ("smoothed", "f8", len(SPANS)),  # running means of the residual, in noise deviations
        ("power", "f8", len(SPANS)),  # their mean squares, times their spans: all 1 for white noise
        ("leverage", "f8"),  # the model's variance where the last block was, over that block's noise
        ("yardstick", "f8"),  # the square of the size that changes are measured against
        ("credit", "f8"),  # from 0 to 1: how well the model should know the present place
        ("lasting_credit", "f8"),  # the same, but slow to recover
        ("local_noise", "f8"),  # the variance of the residuals just before the recent ones
        ("vigilance", "f8"),  # samples left in which a drift that was found is likely to go on
        ("slow_error", "f8"),  # the variance of the model's own error in healthy flight, as far as it shows
        ("exploring", "f8"),  # samples left, after an input first moved, in which no error is a surprise
        ("travel", "f8"),  # the squared distance that the scaled inputs have moved over the recent samples
        ("absurd_votes", "f8"),
        ("usual_visits", "f8"),
        ("usual_step", "f8"),  # see `learn.steps`
        ("recent", "f8", RECENT),
    ]
)


@kernel
def screen(level: Record, seen: int, residual: float) -> float:
    """The weight of a sample: 1, unless it stands out from the noise and from its neighbours alike."""
    swing = level.recent[seen % RECENT] - level.recent[(seen + SWING_SAMPLES) % RECENT]  # which no offset shows in
    leaving = min(swing * swing / 2, WILD**2 * max(level.noise, level.local_noise))
    level.local_noise += (leaving - level.local_noise) / LOCAL_MEMORY
    level.recent[seen % RECENT] = residual
    absurd = seen > UNSCREENED and residual * residual > ABSURD**2 * max(level.variance, level.noise) > 0.0
    level.absurd_votes = min(level.absurd_votes + 1, ABSURD_VOTES) if absurd else max(level.absurd_votes - 1, 0)
    if absurd and level.absurd_votes < ABSURD_VOTES:
        return 0.0
    if residual * residual <= WILD**2 * max(level.noise, LEAST_TYPICAL**2 * level.variance) or seen <= UNSCREENED:
        return 1.0
    return weight_among_recent(level, residual)


@kernel
def weight_among_recent(level: Record, residual: float) -> float:
    median = 0.0
    for candidate in level.recent:
        larger = 0
        for other in level.recent:
            larger += abs(other) >= abs(candidate)
        if larger > RECENT // 2:
            median = max(median, abs(candidate))
    typical = max(level.noise, LEAST_TYPICAL**2 * level.variance, (MEDIAN_TO_DEVIATION * median) ** 2)
    bound: float = WILD**2 * typical
    return 1.0 if residual * residual <= bound else bound / (residual * residual)


@inline
def familiarity(level: Record, visits: float, least: float) -> float:
    """From 0 in a strange place to 1 in a well-known one."""
    familiar = max(min(FAMILIAR_VISITS, USUAL_SHARE * level.usual_visits), least)
    share: float = (visits**2 + 1e-9) / (visits**2 + familiar**2 + 1e-9)
    return share


@inline
def add_to_scale(level: Record, y: float, weight: float) -> None:
    weight *= weight  # a spike's weighted square would still be WILD squared times the noise
    level.count += weight
    if weight > 0.0:
        rate, away = weight / min(level.count, SCALE_MEMORY), y - level.mean
        level.mean += rate * away
        level.variance = (1 - rate) * (level.variance + rate * away * away)


@inline
def add_to_noise(level: Record, mean: float, mean_square: float, weight: float) -> None:
    """Take in a block's residuals, less what the model's own uncertainty explains."""
    rate = min(1.0, weight / min(level.count / 5, NOISE_MEMORY))
    mean_square /= 1 + level.leverage * level.correlation / SPANS[0]
    if level.count > UNSCREENED:  # the start of a change must not pass for noise
        mean_square = min(mean_square, WILD**2 * max(level.noise, LEAST_TYPICAL**2 * level.variance))
    level.noise += rate * (mean_square - level.noise)
    mean = min(max(mean / np.sqrt((1 + level.leverage) * level.noise + 1e-300), -WILD), WILD)
    for k in range(len(SPANS)):
        level.smoothed[k] += 2 * weight / (SPANS[k] + SPANS[0]) * (mean - level.smoothed[k])
        level.power[k] += rate * level.lasting_credit / (1 + k) * (SPANS[k] * level.smoothed[k] ** 2 - level.power[k])
    error = max(level.power[LOCAL_SPAN] - 1, 0.0) * level.noise / SPANS[LOCAL_SPAN]
    error = min(error, SLOW_ERROR_RISE * level.slow_error + SLOW_ERROR_START * level.noise)
    level.slow_error += rate / 2 * (error - level.slow_error)


def noise_correlation(level: Record) -> float:
    """Samples that are worth one independent one, from the shortest span that is long enough to tell."""
    if not level["noise"] > 0:
        return 1.0
    for span, power in zip(SPANS, level["power"].tolist(), strict=True):
        if power * SPANS_PER_CORRELATION <= span:
            break
    # A span sees only part of a correlation that is not far shorter than itself.
    return max(float(power / max(1 - (power - 1) / span, 0.5)), LEAST_CORRELATION)


@inline
def local_error(level: Record) -> float:
    """What the splines miss around the present state, where it shows through white noise.

    Noise that is itself slow cannot be told from it, and then nothing is added.
    """
    if level.power[LOCAL_SPAN] <= CLEAR_POWER:
        return 0.0
    whiteness = min(max(SLOW_POWER - level.power[0], 0.0), 1.0)
    share = whiteness * (1 - CLEAR_POWER / level.power[LOCAL_SPAN])
    error: float = share * level.smoothed[LOCAL_SPAN] * np.sqrt(level.noise)
    return error
