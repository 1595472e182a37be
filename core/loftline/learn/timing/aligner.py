"""Moves each input to the outputs' time, by the lags and skews learnt so far, and gives its rate of change."""

import math
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints, Records
from loftline.conditioning.actuators import known_lag
from loftline.jit import inline
from loftline.saved import MAX_COUNT, require
from loftline.spec import Spec
from loftline.spec.limits import MAX_LAG_S

RING = 64  # rows that a stream remembers, which bounds a shift

# s. The conditioner has applied the `declared` lag, and the input's effect comes `shift` later than that leaves it.
INPUT = np.dtype([(name, "f8") for name in ("declared", "lag", "shift")])
LAGGED, RATE, LAGGED_RATE = range(3)


class Alignment(NamedTuple):
    inputs: Records
    wait: Ints  # (1): rows by which the outputs are held back, for an input that is later than they are
    # (outputs, inputs + 1), if there is a lag to learn: sums of the output times each scaled input's rate, and itself
    answers: Floats


class Past(NamedTuple):
    """One stream's."""

    rows: Ints  # (1): since the last break
    times: Floats  # (RING)
    x: Floats  # (RING, inputs), with the learnt lags
    y: Floats  # (RING, outputs)
    given: Floats  # (inputs): the last row as it came
    filters: Floats  # (3, inputs): the input through its learnt lag, its rate, and that rate through the lag again


def new_alignment(spec: Spec) -> Alignment:
    lags = [known_lag(entry) for entry in spec.inputs]
    answers = np.zeros((len(spec.outputs) * any(lags), len(lags) + 1))
    return Alignment(np.array([(lag, lag, 0.0) for lag in lags], INPUT), np.zeros(1, np.int64), answers)


def check_alignment(alignment: Alignment, spec: Spec) -> None:
    inputs, declared = alignment.inputs, new_alignment(spec).inputs["declared"]
    sound = np.array_equal(inputs["declared"], declared) and np.array_equal(np.sign(inputs["lag"]), np.sign(declared))
    require(sound and 0 <= alignment.wait[0] <= RING // 2 and np.abs(inputs["shift"]).max() <= MAX_LAG_S, "timing")


def check_past(past: Past) -> None:
    """Interpolation divides by the steps between the rows that it holds."""
    rows = past.rows.item()
    require(0 <= rows < MAX_COUNT, "stream")
    times = past.times[np.arange(max(rows - RING, 0), rows) % RING]
    require((times[1:] > times[:-1]).all(), "stream")


def new_past(spec: Spec) -> Past:
    inputs, outputs = len(spec.inputs), len(spec.outputs)
    rings = np.zeros(RING), np.zeros((RING, inputs)), np.zeros((RING, outputs))
    return Past(np.zeros(1, np.int64), *rings, np.zeros(inputs), np.zeros((3, inputs)))


@inline
def _follow(state: float, before: float, now: float, lag: float, step: float) -> float:
    """A first-order lag, exactly, for an input that moves on a line."""
    behind = (now - before) * lag / step
    return now - behind + (state - before + behind) * math.exp(-step / lag)


@inline
def align(alignment: Alignment, past: Past, x: Floats, y: Floats, t: float, step: float, out: Floats) -> int:
    """Take in a row. Returns the place in `past.y` of the outputs that `out` now has the inputs of, or -1 for none.

    `step` is the time since the last row, and 0 if there is none to go by.
    """
    rows = past.rows[0] if step > 0.0 else 0
    past.rows[0], newest = rows + 1, rows % RING
    past.times[newest] = t
    for output in range(len(y)):
        past.y[newest, output] = y[output]
    for i in range(len(x)):
        entry, lagged = alignment.inputs[i], x[i]
        if rows and entry.lag != entry.declared:
            lagged = _follow(past.filters[LAGGED, i], past.given[i], x[i], entry.lag, step)
        past.filters[LAGGED, i], past.given[i] = lagged, x[i]
        past.x[newest, i] = x[i] if lagged == x[i] else lagged + entry.declared / entry.lag * (x[i] - lagged)
    if rows < 2:
        for i in range(len(x)):
            out[i], past.filters[RATE, i], past.filters[LAGGED_RATE, i] = x[i], 0.0, 0.0
        return newest if rows == 0 or alignment.wait[0] == 0 else -1
    if rows <= alignment.wait[0]:
        return -1
    then = (rows - alignment.wait[0]) % RING
    for i in range(len(x)):
        entry, before = alignment.inputs[i], past.filters[RATE, i]
        out[i], rate = _interpolate(past, rows, alignment.wait[0], i, past.times[then] - entry.shift)
        if entry.lag > 0.0:
            past.filters[LAGGED_RATE, i] = _follow(past.filters[LAGGED_RATE, i], before, rate, entry.lag, step)
        past.filters[RATE, i] = rate
    return int(then)


@inline
def add_answers(alignment: Alignment, past: Past, inputs: Records, output: int, y: float) -> None:
    """How each state answers an output, as a rate does its acceleration. That gives the airframe's own pole."""
    if len(alignment.answers):
        sums = alignment.answers[output]
        for i in range(len(inputs)):
            sums[i] += y * past.filters[RATE, i] / inputs[i].half_range
        sums[len(inputs)] += y * y


@inline
def _interpolate(past: Past, rows: int, near: int, i: int, t: float) -> tuple[float, float]:
    """The value and slope at t of the parabola through the three nearest rows. The search starts `near` rows back."""
    times, oldest = past.times, max(rows - RING + 1, 0)
    middle = max(rows - max(near, 1), oldest + 1)
    while middle > oldest + 1 and 2 * t < times[middle % RING] + times[(middle - 1) % RING]:
        middle -= 1
    while middle < rows - 1 and 2 * t > times[middle % RING] + times[(middle + 1) % RING]:
        middle += 1
    a, b, c = (middle - 1) % RING, middle % RING, (middle + 1) % RING
    t = min(max(t, times[a]), times[c])
    first = (past.x[b, i] - past.x[a, i]) / (times[b] - times[a])
    bend = ((past.x[c, i] - past.x[b, i]) / (times[c] - times[b]) - first) / (times[c] - times[a])
    value = past.x[c, i] if t == times[c] else past.x[b, i] + (t - times[b]) * (first + bend * (t - times[a]))
    return value, first + bend * (2 * t - times[a] - times[b])
