"""Whether each measured position still follows its command, at the pace that it has shown so far.

A healthy actuator closes a miss e at min(k |e|, its top speed). A cumulative sum gathers any shortfall from half that.
"""

import math
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Records
from loftline.basis.design import scaled
from loftline.basis.row import Record
from loftline.jit import inline
from loftline.learn import tuning
from loftline.saved import Derived
from loftline.spec import Spec

ACTUATOR_KINDS = "jammed", "slowed", "floating", "stopped", "recovered"

PAIR = np.dtype([("position", "i8"), ("command", "i8"), ("least", "f8"), ("most", "f8")])
# In half ranges and seconds.
ACTUATOR = np.dtype(
    [
        ("closed", "f8"),  # sums of the miss times the move, and of its square times the step: k is their ratio
        ("missed", "f8"),
        ("fastest", "f8"),
        ("seconds", "f8"),  # of slow motion,
        ("play", "f8"),  # and the mean square miss in them that k does not explain
        ("lowest", "f8"),  # positions seen
        ("highest", "f8"),
        ("response", "f8"),  # at the last failure: the distance moved towards the command over that expected
        ("failed", "i8"),
        ("announced", "i8"),
    ]
)
FOLLOWING = np.dtype(
    [(name, "f8") for name in ("position", "miss", "speed", "shortfall", "expected", "moved", "error", "travel")]
)


class Actuators(NamedTuple):
    pairs: Derived[Records]
    states: Records


def new_actuators(spec: Spec) -> Actuators:
    pairs = [
        (index, spec.input_names.index(entry.command), *(entry.limits or (entry.low, entry.high)))
        for index, entry in enumerate(spec.inputs)
        if entry.command
    ]
    states = np.zeros(len(pairs), ACTUATOR)
    states["missed"], states["fastest"], states["lowest"], states["highest"] = 1e-5, tuning.SLOWEST_SPEED, 1e3, -1e3
    states["closed"] = states["missed"] / tuning.SLOWEST_LAG_S
    return Actuators(np.array(pairs, PAIR), states)


@inline
def watch(actuators: Actuators, following: Records, inputs: Records, x: Floats, step: float) -> bool:
    """Take in a row that came `step` after the last, or 0 after a break. True if an actuator failed or recovered."""
    changed = False
    for number in range(len(following)):
        pair, state, own = actuators.pairs[number], actuators.states[number], following[number]
        position = scaled(inputs, pair.position, x[pair.position], 1.0)
        command = scaled(inputs, pair.position, min(max(x[pair.command], pair.least), pair.most), 1.0)
        state.lowest, state.highest = min(state.lowest, position), max(state.highest, position)
        if state.highest - state.lowest > tuning.SHOWN_TRAVEL:  # beyond that, it may have met a stop
            command = min(max(command, state.lowest), state.highest)
        if step > 0.0:
            changed |= _judge(state, own, position - own.position, command - position, step)
        else:
            own.speed = own.shortfall = 0.0
        own.miss, own.position = command - (own.position if step > 0.0 else position), position
    return changed


@inline
def _judge(state: Record, own: Record, move: float, miss: float, step: float) -> bool:
    """`own.miss` is from before the move, so that the sensor's noise is not in both."""
    own.speed -= math.expm1(-step / tuning.SPEED_MEMORY_S) * (move / step - own.speed)
    rate = max(state.closed / (state.missed + 1e-300), 1 / tuning.SLOWEST_LAG_S)
    play, error = max(tuning.LEAST_PLAY, tuning.PLAY_DEVIATIONS * math.sqrt(abs(state.play))), miss - own.speed / rate
    if state.failed:
        share = -math.expm1(-step / tuning.RECOVERY_S)
        own.error += share * (error * error - own.error)
        own.travel += share * (abs(own.speed) * tuning.RECOVERY_S - own.travel)
        state.failed = own.error > play * play or own.travel < tuning.SHOWN_TRAVEL
        return not state.failed
    expected = min(rate * max(abs(own.miss) - play, 0.0), state.fastest) * step
    moved = move if own.miss > 0.0 else -move
    if expected > 0.0 and own.shortfall + tuning.LEAST_RESPONSE * expected > moved:
        fresh = own.shortfall == 0.0
        own.expected, own.moved = expected + own.expected * (not fresh), moved + own.moved * (not fresh)
        own.shortfall += tuning.LEAST_RESPONSE * expected - moved
    else:
        own.shortfall = 0.0
    if own.shortfall > play + tuning.LEAST_RESPONSE * state.fastest * tuning.DEAD_TIME_S:
        state.failed, state.response = 1, own.moved / (own.expected + 1e-300)
        own.shortfall, own.travel, own.error = 0.0, 0.0, 1.0
        return True
    if own.shortfall < play:
        state.closed, state.missed = state.closed + own.miss * move, state.missed + own.miss * own.miss * step
        state.fastest = max(state.fastest, abs(own.speed))
        if abs(own.speed) < state.fastest / 4:
            state.seconds += step
            share = step / min(state.seconds, tuning.NOISE_MEMORY_S)
            state.play += share * (min(error * error, play * play) - state.play)
    return False


def unavailable(actuators: Actuators) -> tuple[int, ...]:
    return tuple(actuators.pairs["position"][actuators.states["failed"] != 0].tolist())


def take_news(spec: Spec, actuators: Actuators) -> list[tuple[int, str, float]]:
    """Each control whose actuator has failed or recovered since the last call, how, and its response."""
    news = []
    for pair, state in zip(actuators.pairs, actuators.states, strict=True):
        if state["failed"] != state["announced"]:
            state["announced"], index, response = state["failed"], int(pair["position"]), float(state["response"])
            kind = "slowed" if response > tuning.STILL_RESPONSE else "jammed"
            if response < -tuning.STILL_RESPONSE:
                kind = "stopped" if spec.inputs[index].is_rotor else "floating"
            news.append((index, kind, max(response, 0.0)) if state["failed"] else (index, "recovered", 1.0))
    return news
