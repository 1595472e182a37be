"""Each output's running scale, its residuals' size and colour, and the robust weight that they give a sample."""

import numpy as np

from loftline.basis.row import Record
from loftline.jit import inline, kernel
from loftline.learn import tuning
from loftline.learn.tuning import CORRELATION_SPANS as SPANS
from loftline.learn.tuning import RECENT_SAMPLES as RECENT

MEDIAN_TO_DEVIATION = 1.5  # normal noise's deviation over its median size

STATISTICS = np.dtype(
    [
        ("count", "f8"),  # the weight of the samples learnt
        ("mean", "f8"),
        ("variance", "f8"),
        ("noise", "f8"),  # the variance of residuals, less what the model's uncertainty explains
        ("local_noise", "f8"),  # the variance of the residuals just before the recent ones
        ("smoothed", "f8", len(SPANS)),  # running means of the residual, in noise deviations
        ("power", "f8", len(SPANS)),  # their mean squares, times their spans: all 1 for white noise
        ("slow_error", "f8"),  # the variance of the model's own error in healthy flight, as far as it shows
        ("absurd_votes", "f8"),
        ("reading", "f8"),  # the last measurement,
        ("run", "f8"),  # how often it has come again since it first came,
        ("repeats", "f8"),  # and how many believed samples have repeated the one before
        ("recent", "f8", RECENT),
    ]
)


@inline
def typical_variance(statistics: Record) -> float:
    return float(max(statistics.noise, tuning.LEAST_TYPICAL**2 * statistics.variance))


@inline
def is_stuck(statistics: Record, y: float, residual: float) -> bool:
    """Whether a measurement has repeated itself for longer than this sensor's noise and rounding allow.

    A stuck sensor and a no-data value both do. Without noise a constant may be the truth, unless it is absurd.
    """
    statistics.run, statistics.reading = (statistics.run + 1.0) * (y == statistics.reading), y
    if statistics.run == 0.0:
        return False
    chance = min((statistics.repeats + 1.0) / (statistics.count + 1.0), 1.0) ** statistics.run
    noisy = statistics.noise > tuning.NOISELESS**2 * statistics.variance
    stuck = chance < tuning.STUCK_CHANCE and (noisy or residual * residual > tuning.ABSURD**2 * statistics.variance)
    statistics.repeats += not stuck
    return bool(stuck)


@kernel
def screen(statistics: Record, clock: Record, residual: float) -> float:
    """The weight of a sample: 1, unless it stands out from the noise and from its neighbours alike."""
    seen, recent, square = clock.seen, statistics.recent, residual * residual
    swing = recent[seen % RECENT] - recent[(seen + tuning.SWING_SAMPLES) % RECENT]  # which no offset shows in
    leaving = min(swing * swing / 2, tuning.WILD**2 * max(statistics.noise, statistics.local_noise))
    statistics.local_noise += (leaving - statistics.local_noise) / tuning.LOCAL_NOISE_SAMPLES
    recent[seen % RECENT] = residual
    screened = seen > tuning.UNSCREENED_SAMPLES
    absurd = screened and square > tuning.ABSURD**2 * max(statistics.variance, statistics.noise) > 0.0
    statistics.absurd_votes = min(max(statistics.absurd_votes + (1 if absurd else -1), 0), tuning.ABSURD_SAMPLES)
    if absurd and statistics.absurd_votes < tuning.ABSURD_SAMPLES:
        return 0.0
    if square <= tuning.WILD**2 * typical_variance(statistics) or not screened:
        return 1.0
    return weight_among_recent(statistics, residual)


@kernel
def weight_among_recent(statistics: Record, residual: float) -> float:
    median = 0.0
    for candidate in statistics.recent:
        larger = 0
        for other in statistics.recent:
            larger += abs(other) >= abs(candidate)
        if larger > RECENT // 2:
            median = max(median, abs(candidate))
    bound: float = tuning.WILD**2 * max(typical_variance(statistics), (MEDIAN_TO_DEVIATION * median) ** 2)
    return 1.0 if residual * residual <= bound else bound / (residual * residual)


def expect_residuals(statistics: Record, size: float) -> None:
    """Residuals of this size are now no spikes."""
    statistics["recent"] = size


@inline
def add_to_scale(statistics: Record, rate: float, y: float, weight: float) -> None:
    weight *= weight  # a spike's weighted square would still be WILD squared times the noise
    statistics.count += weight
    if weight > 0.0:
        share, away = weight / min(statistics.count, tuning.SCALE_MEMORY_S * rate), y - statistics.mean
        statistics.mean += share * away
        statistics.variance = (1 - share) * (statistics.variance + share * away * away)


@inline
def add_to_noise(
    statistics: Record,
    rate: float,
    mean: float,
    mean_square: float,
    weight: float,
    leverage: float,
    correlation: float,
    trust: float,
) -> None:
    """Take in a block's residuals, less what the model's own uncertainty explains. Its colour counts by `trust`."""
    share = min(1.0, weight / min(tuning.NOISE_MEMORY_SHARE * statistics.count, tuning.NOISE_MEMORY_S * rate))
    mean_square /= 1 + leverage * correlation / SPANS[0]
    if statistics.count > tuning.UNSCREENED_SAMPLES:  # the start of a change must not pass for noise
        mean_square = min(mean_square, tuning.WILD**2 * typical_variance(statistics))
    statistics.noise += share * (mean_square - statistics.noise)
    mean = min(max(mean / np.sqrt((1 + leverage) * statistics.noise + 1e-300), -tuning.WILD), tuning.WILD)
    smoothed, power = statistics.smoothed, statistics.power
    for k in range(len(SPANS)):
        smoothed[k] += 2 * weight / (SPANS[k] + SPANS[0]) * (mean - smoothed[k])
        power[k] += share * trust / (1 + k) * (SPANS[k] * smoothed[k] ** 2 - power[k])
    error = max(power[tuning.BIAS_SPAN] - 1, 0.0) * statistics.noise / SPANS[tuning.BIAS_SPAN]
    error = min(error, tuning.SLOW_ERROR_RISE * statistics.slow_error + tuning.SLOW_ERROR_START * statistics.noise)
    statistics.slow_error += share / 2 * (error - statistics.slow_error)


def noise_correlation(statistics: Record) -> float:
    """Samples that are worth one independent one, from the shortest span that is long enough to tell."""
    if not statistics["noise"] > 0:
        return 1.0
    for span, power in zip(SPANS, statistics["power"].tolist(), strict=True):
        if power * tuning.SPANS_PER_CORRELATION <= span:
            break
    # A span sees only part of a correlation that is not far shorter than itself.
    return max(float(power / max(1 - (power - 1) / span, 0.5)), tuning.LEAST_CORRELATION)


def set_statistics(
    statistics: Record, count: float, mean: float, variance: float, noise: float, correlation: float
) -> None:
    """As if the residuals of so many samples had been seen."""
    statistics["count"], statistics["mean"], statistics["variance"], statistics["noise"] = count, mean, variance, noise
    statistics["power"] = np.minimum(correlation, SPANS)
    statistics["slow_error"] = noise * max(correlation - 1, 0) / SPANS[tuning.BIAS_SPAN]


@inline
def local_bias(statistics: Record) -> float:
    """What the splines miss around the present state, where it shows through white noise.

    Noise that is itself slow cannot be told from it, and then nothing is added.
    """
    power = statistics.power[tuning.BIAS_SPAN]
    if power <= tuning.CLEAR_BIAS_POWER:
        return 0.0
    whiteness = min(max(tuning.SLOW_NOISE_POWER - statistics.power[0], 0.0), 1.0)
    share = whiteness * (1 - tuning.CLEAR_BIAS_POWER / power)
    bias: float = share * statistics.smoothed[tuning.BIAS_SPAN] * np.sqrt(statistics.noise)
    return bias
