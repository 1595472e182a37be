"""The excitation gate: in cruise a controller only answers sensor noise, and that would teach false derivatives."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Records
from loftline.jit import kernel
from loftline.learn import tuning

IGNORED, DWELLING, MOVING = range(3)
CONTROL = 2  # among `roles`

# `step` and `swing` are the last row's squared distances from the one before and from the mean, in the pacing inputs.
STREAM = np.dtype([(name, "f8") for name in ("rows", "dwell", "far_votes", "step", "swing")])


class Gate(NamedTuple):
    """One stream's recent motion, with inputs scaled to ±1."""

    stream: Records
    mean: Floats
    variance: Floats
    anchor: Floats  # where the present dwell began
    woken: Floats  # the row at which each input last woke
    last: Floats


def new_gate(inputs: int) -> Gate:
    return Gate(np.zeros(1, STREAM), *np.zeros((5, inputs)))


def quiet_levels(deviations: Floats, resolutions: Floats) -> Floats:
    """`resolutions` is how far each input must move for some output to move by its noise."""
    usual = np.clip(tuning.QUIET_SHARE * deviations, *tuning.QUIET_RANGE)
    return np.clip(tuning.LIVELY_EFFECT * resolutions, tuning.STILL, usual)


@kernel
def join(gate: Gate, inputs: Records, quiet: Floats, x: Floats) -> None:
    """Start a new stream of a model that has learnt already. Its inputs are quiet until they show otherwise."""
    gate.stream[0].rows = tuning.JOINING_SAMPLES
    for i in range(len(x)):
        z = (x[i] - inputs[i].centre) / inputs[i].half_range
        gate.mean[i] = gate.anchor[i] = gate.last[i] = min(max(z, -tuning.FAR), tuning.FAR)
        gate.variance[i], gate.woken[i] = (quiet[i] / 2) ** 2, -1e9


@kernel
def admit(gate: Gate, inputs: Records, roles: Floats, quiet: Floats, x: Floats, rate: float, calm: Floats) -> int:
    """Judge a row. `calm` gets x, with each quiet control at its recent mean: its jitter is then no evidence.

    `roles` is 0 for an input that no formula names, CONTROL for a control, and otherwise 1.
    """
    stream, farthest = gate.stream[0], 0.0
    for i in range(len(x)):
        if roles[i]:
            farthest = max(farthest, abs(x[i] - inputs[i].centre) / inputs[i].half_range)
    far = farthest > tuning.FAR
    stream.far_votes = min(max(stream.far_votes + (1 if far else -1), 0), 2 * tuning.FAR_SAMPLES)
    if farthest > tuning.TOO_FAR or (far and stream.far_votes < tuning.FAR_SAMPLES):
        return IGNORED
    stream.rows += 1
    share, moved = 1.0 / min(tuning.GATE_MEMORY_S * rate, stream.rows), False
    stream.step = stream.swing = pacing = 0.0
    for role in roles:
        pacing = max(pacing, role)
    for i in range(len(x)):
        calm[i] = x[i]
        if roles[i]:
            away = (x[i] - inputs[i].centre) / inputs[i].half_range - gate.mean[i]
            if roles[i] == pacing and stream.rows > 1:
                stream.step += (away + gate.mean[i] - gate.last[i]) ** 2
                stream.swing += away * away
            gate.last[i] = away + gate.mean[i]
            if away * away > max(tuning.WAKING_STEP**2 * gate.variance[i], (quiet[i] / 2) ** 2):
                gate.woken[i] = stream.rows
            lively = gate.variance[i] > quiet[i] ** 2 or stream.rows < gate.woken[i] + tuning.WAKING_S * rate
            if roles[i] == CONTROL and not lively:
                calm[i] = inputs[i].centre + gate.mean[i] * inputs[i].half_range
            gate.mean[i] += share * away
            gate.variance[i] = (1 - share) * (gate.variance[i] + share * away * away) + 1e-200  # never subnormal
            moved |= gate.variance[i] > quiet[i] ** 2 or abs(gate.mean[i] - gate.anchor[i]) > quiet[i]
    stream.dwell = 0 if moved else stream.dwell + 1
    if moved:
        for i in range(len(x)):
            gate.anchor[i] = gate.mean[i]
    return MOVING if stream.dwell < tuning.DWELL_S * rate else DWELLING
