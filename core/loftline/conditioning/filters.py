"""The steps that a kept row goes through. Each is linear and the same for every signal, so y = Ax survives them.

A step of any length is exact, because each filter sees a sample as constant over the step that it ends.
"""

import math

import numpy as np

from loftline.arrays import Records
from loftline.conditioning.actuators import approach, delayed, follow
from loftline.conditioning.state import BAND_PASS_STAGES
from loftline.jit import kernel


@kernel
def sample_step(signals: Records, states: Records, stream: np.void, step: float, as_means: bool) -> None:
    """Apply the lags to `now`, and take each signal's sample: its value at the step's end, or its mean over the step.

    A difference is exactly the mean of a derivative over the step, so beside one, every signal must be a mean.
    """
    for column in range(len(states)):
        signal, state = signals[column], states[column]
        before, now = state["before"], state["now"]
        mean = (before + now) / 2
        if signal["lag"] > 0 or signal["rate_limit"] > 0:
            state["now"], mean = follow(signal["lag"], signal["rate_limit"], before, now, step)
        if signal["differentiate"]:
            mean = (now - before) / step
        sample, age = (mean, step / 2) if as_means else (state["now"], 0.0)
        state["sample"] = delayed(
            state["past"], signal["delay"], stream["last_kept"] - age, sample, stream["kept"] == 2
        )


@kernel
def to_coefficients(settings: np.void, states: Records, step: float) -> None:
    """Replace the gyros' samples by C = (J ω' + ω ^ J ω - thrust moment) / (dynamic pressure · area · length)."""
    inertia, gyros = settings["inertia"], settings["gyros"]
    for axis in range(3):
        second, third = (axis + 1) % 3, (axis + 2) % 3
        moment = 0.0
        for other in range(3):
            rate, b, c = states[gyros[other]], states[gyros[second]], states[gyros[third]]
            moment += inertia[axis, other] * (rate["now"] - rate["before"]) / step
            moment += inertia[third, other] * (b["now"] * rate["now"] + b["before"] * rate["before"]) / 2
            moment -= inertia[second, other] * (c["now"] * rate["now"] + c["before"] * rate["before"]) / 2
        if settings["thrust"][axis] >= 0:
            moment -= states[settings["thrust"][axis]]["sample"]
        states[gyros[axis]]["sample"] = moment / (states[settings["pressure"]]["sample"] * settings["reference"][axis])


@kernel
def low_pass(states: Records, stage: int, frequency: float, step: float, first: bool) -> None:
    """Second-order Butterworth, at rest on the first sample. `slope` is in units of frequency / √2."""
    angle = frequency * step / math.sqrt(2)
    cos, sin = math.exp(-angle) * math.cos(angle), math.exp(-angle) * math.sin(angle)
    for column in range(len(states)):
        state = states[column]
        offset, slope = (0.0, 0.0) if first else (state["level"][stage] - state["sample"], state["slope"][stage])
        state["slope"][stage] = slope * (cos - sin) - 2 * offset * sin
        state["level"][stage] = state["sample"] = state["sample"] + offset * (cos + sin) + slope * sin


@kernel
def high_pass(states: Records, stream: np.void, frequency: float, step: float) -> None:
    """Swap each signal's slow trend for its anchor, the mean over the stream's first time constant.

    The anchor keeps samples where the aircraft flew, so the model's value still holds there, at that trim.
    """
    stream["trended"] += step
    share = max(approach(1 / frequency, step), step / stream["trended"])
    anchor_share = 0.0
    if stream["anchored"] * frequency < 1:
        stream["anchored"] += step
        anchor_share = step / stream["anchored"]
    for column in range(len(states)):
        state = states[column]
        state["anchor"] += anchor_share * (state["sample"] - state["anchor"])
        for stage in range(BAND_PASS_STAGES):
            state["trend"][stage] = share * state["sample"] + (1 - share) * state["trend"][stage]
            state["sample"] -= state["trend"][stage]
        state["sample"] += state["anchor"]


@kernel
def pool(states: Records, stream: np.void, spacing: float, step: float) -> bool:
    """Average rows that come faster than `spacing` into one sample. True when that is complete."""
    stream["pooled"] += step
    share = step / stream["pooled"]
    for column in range(len(states)):
        state = states[column]
        state["pool"] = state["sample"] = share * state["sample"] + (1 - share) * state["pool"]
    if stream["pooled"] + step / 2 < spacing:
        return False
    stream["pooled"] = 0.0
    return True
