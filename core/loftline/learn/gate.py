"""The excitation gate: in cruise a controller only answers sensor noise, and that would teach false derivatives."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Records
from loftline.jit import kernel

# An input's recent mean and variance span the longer of these.
MEMORY_SAMPLES = 100
MEMORY_SECONDS = 1.0
LONGEST_MEMORY = 10_000  # samples, should the clock barely move
# An input is quiet while it varies by less than a tenth of its usual deviation, held within these shares of its
# half range.
QUIET_SHARE, LEAST_QUIET, MOST_QUIET = 0.1, 0.01, 0.02
# It is never quiet while its effect is this many times the noise, since answering noise could not move it so far.
CLEAR_EFFECT, STILL = 8.0, 1e-3
# A sample this many recent deviations out, and half the quiet level, wakes its input for a while; so does a start.
WAKING_STEP, WAKING_SAMPLES = 5.0, 50
DWELL_SAMPLES = 200  # learnt at one place. More would add nothing but weight
# A row this many half ranges from the centre is believed only if most recent rows were as far out.
FAR, FAR_VOTES = 3.0, 8
TOO_FAR = 1e4  # half ranges: such a row is never believed

IGNORED, DWELLING, MOVING = range(3)
CONTROL = 2  # among `roles`

STREAM = np.dtype([(name, "f8") for name in ("rows", "time", "dwell", "far_votes")])


class Gate(NamedTuple):
    """One stream's recent motion, with inputs scaled to ±1."""

    stream: Records
    mean: Floats
    variance: Floats
    anchor: Floats  # where the present dwell began
    woken: Floats  # the row at which each input last woke


def new_gate(inputs: int) -> Gate:
    return Gate(np.zeros(1, STREAM), *np.zeros((4, inputs)))


def quiet_levels(deviations: Floats, resolutions: Floats) -> Floats:
    """`resolutions` is how far each input must move for some output to move by its noise."""
    usual = np.clip(QUIET_SHARE * deviations, LEAST_QUIET, MOST_QUIET)
    return np.clip(CLEAR_EFFECT * resolutions, STILL, usual)


@kernel
def admit(gate: Gate, inputs: Records, roles: Floats, quiet: Floats, x: Floats, t: float, calm: Floats) -> int:
    """Judge a row. `calm` gets x, with each quiet control at its recent mean: its jitter is then no evidence.

    `roles` is 0 for an input that no formula names, CONTROL for a control, and otherwise 1.
    """
    stream, farthest = gate.stream[0], 0.0
    for i in range(len(x)):
        if roles[i]:
            farthest = max(farthest, abs(x[i] - inputs[i].centre) / inputs[i].half_range)
    stream.far_votes = min(stream.far_votes + 1, 2 * FAR_VOTES) if farthest > FAR else max(stream.far_votes - 1, 0)
    if farthest > TOO_FAR or (farthest > FAR and stream.far_votes < FAR_VOTES):
        return IGNORED
    stream.rows += 1
    rate, elapsed, stream.time = 1.0 / MEMORY_SAMPLES, t - stream.time, t
    if elapsed > 0:
        rate = min(rate, max(elapsed / MEMORY_SECONDS, 1.0 / LONGEST_MEMORY))
    rate, moved = max(rate, 1.0 / stream.rows), False
    for i in range(len(x)):
        calm[i] = x[i]
        if roles[i]:
            away = (x[i] - inputs[i].centre) / inputs[i].half_range - gate.mean[i]
            if away * away > max(WAKING_STEP**2 * gate.variance[i], (quiet[i] / 2) ** 2):
                gate.woken[i] = stream.rows
            lively = gate.variance[i] > quiet[i] ** 2 or stream.rows < gate.woken[i] + WAKING_SAMPLES
            if roles[i] == CONTROL and not lively:
                calm[i] = inputs[i].centre + gate.mean[i] * inputs[i].half_range
            gate.mean[i] += rate * away
            gate.variance[i] = (1 - rate) * (gate.variance[i] + rate * away * away) + 1e-200  # never subnormal
            moved |= gate.variance[i] > quiet[i] ** 2 or abs(gate.mean[i] - gate.anchor[i]) > quiet[i]
    stream.dwell = 0 if moved else stream.dwell + 1
    if moved:
        for i in range(len(x)):
            gate.anchor[i] = gate.mean[i]
    return MOVING if stream.dwell < DWELL_SAMPLES else DWELLING
