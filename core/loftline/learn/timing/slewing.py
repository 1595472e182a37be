"""A servo also has a top speed, which a spec may not declare.

With q the position that the lag L alone gives, a servo of top speed V trails it by d, where
d' = q' - clip(q' + d / L, ±V). Each output has d at a ladder of speeds as regressors, which add up to the true one.
They are only near it, so its noise is also taken to be larger by its slope times d at one more V. That starts low, and
rises for as long as this is more than twice the errors that show.
"""

import math
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints, Records
from loftline.conditioning.actuators import approach, follow, known_lag
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.noise.whitening import Whitening, power_gains
from loftline.learn.timing.aligner import RATE, Alignment, Past
from loftline.saved import Derived
from loftline.spec import Spec

# Rows of a stream's `trailing`: d; its fading peak, which the whitening still remembers; and d at each of TOP_SPEEDS.
NOW, LATELY, LADDER = range(3)
MAX_LOG_SPEED = 100.0  # as good as no limit. An infinite V would make d NaN


class Slewing(NamedTuple):
    servos: Derived[Ints]  # the inputs that are commands with no declared limit
    log_speeds: Floats  # (servos): of V, in half ranges a second
    slopes: Floats  # (outputs, servos): for scaled inputs at their present gains, times the whitening's largest gain
    peaks: Floats  # (outputs): the fading peak of the innovation's square, beyond what noise explains


def unlimited_servos(spec: Spec) -> list[int]:
    commands = (index for index in spec.controls if spec.inputs[index].lag)
    return [index for index in commands if not (spec.inputs[index].rate_limit or spec.inputs[index].is_rotor)]


def new_slewing(spec: Spec) -> Slewing:
    servos = unlimited_servos(spec)
    speeds = [tuning.FIRST_SLEWING_STEP / known_lag(spec.inputs[index]) for index in servos]
    slopes = np.zeros((len(spec.outputs), len(servos)))
    return Slewing(np.array(servos, np.int64), np.log(speeds), slopes, np.zeros(len(slopes)))


def new_trailing(spec: Spec) -> Floats:
    return np.zeros((LADDER + len(tuning.TOP_SPEEDS), len(unlimited_servos(spec))))


def set_slopes(slewing: Slewing, slopes: Floats, whitening: Whitening) -> None:
    """`slopes` is by output and scaled input."""
    if len(slewing.servos):
        largest_gains = np.sqrt(power_gains(whitening).max(axis=0))
        slewing.slopes[:] = slopes[:, slewing.servos] * largest_gains[:, None]


@inline
def clear(trailing: Floats) -> None:
    for k in range(trailing.shape[1]):
        for row in range(len(trailing)):
            trailing[row, k] = 0.0


@inline
def trail(slewing: Slewing, alignment: Alignment, past: Past, inputs: Records, step: float, trailing: Floats) -> None:
    """After `align`: take one step of d."""
    for k, index in enumerate(slewing.servos):
        lag, speed = alignment.inputs[index].lag, past.filters[RATE, index] / inputs[index].half_range
        top_speed = max(math.exp(min(slewing.log_speeds[k], MAX_LOG_SPEED)), tuning.FIRST_SLEWING_STEP / lag)
        trailing[NOW, k] = _trailed(trailing[NOW, k], lag, top_speed, speed, step)
        for rung in range(len(tuning.TOP_SPEEDS)):
            trailing[LADDER + rung, k] = _trailed(trailing[LADDER + rung, k], lag, tuning.TOP_SPEEDS[rung], speed, step)
        trailing[LATELY, k] = max(abs(trailing[NOW, k]), trailing[LATELY, k] * math.exp(-step / tuning.SLEW_MEMORY_S))


@inline
def _trailed(before: float, lag: float, top_speed: float, speed: float, step: float) -> float:
    """From the servo's position, the command lies as far as q trails it, and then d further."""
    moved = follow(lag, top_speed, 0.0, lag * speed + before, step)[0]
    return float(before + lag * speed * approach(lag, step) - moved + 1e-200)


@inline
def fill_columns(slewing: Slewing, trailing: Floats, controls: Ints, gains: Floats, out: Floats) -> None:
    """For those of these controls that are among the servos."""
    column = 0
    for k, index in enumerate(slewing.servos):
        for control in controls:
            for rung in range(len(tuning.TOP_SPEEDS) if control == index else 0):
                out[column], column = -gains[index] * trailing[LADDER + rung, k], column + 1


@inline
def error_variance(slewing: Slewing, trailing: Floats, output: int) -> float:
    total = 0.0
    for k in range(len(slewing.servos)):
        total += (slewing.slopes[output, k] * trailing[LATELY, k]) ** 2
    return total


@inline
def refine(slewing: Slewing, trailing: Floats, output: int, innovation: float, noise: float, seconds: float) -> None:
    """One step on a block whose innovation would have the variance `noise` if no servo slewed.

    Whitening leaves a slew's error only at its corners, so the doubt is held against the recent peak.
    """
    beyond = innovation * innovation - tuning.NEWS_DEVIATIONS**2 * noise
    slewing.peaks[output] = max(beyond, slewing.peaks[output] * math.exp(-seconds / tuning.SLEW_LEARNING_S), 1e-200)
    doubt = error_variance(slewing, trailing, output) / tuning.SLEW_MARGIN**2
    surprise = min(slewing.peaks[output] / (doubt + 1e-200), 1.0)  # V never falls, or it would hide a fault
    for k in range(len(slewing.servos)):
        share = (slewing.slopes[output, k] * trailing[LATELY, k] / tuning.SLEW_MARGIN) ** 2 / (noise + doubt)
        slewing.log_speeds[k] += seconds / tuning.SLEW_LEARNING_S * share * (1.0 - surprise)
