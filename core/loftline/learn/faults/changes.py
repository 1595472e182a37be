"""The gains and offsets about which the model is linearised, and whether a change of them is being tracked."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Flags, Floats, Ints
from loftline.basis.design import Design, scaled
from loftline.jit import inline
from loftline.saved import Derived
from loftline.spec import Spec

UNLIMITED = 1e100


class Changes(NamedTuple):
    """What is served adds the estimator's own offsets and gains to these."""

    tracking: Flags  # (1): nothing is learnt meanwhile
    gains: Floats  # (outputs, inputs)
    offsets: Floats  # (outputs, 1 + inputs): on the constant, from the output's origin, and on the slopes in order
    limits: Derived[Floats]  # (2, inputs): of the gains


def new_changes(spec: Spec) -> Changes:
    outputs, inputs = len(spec.outputs), len(spec.inputs)
    limits = [entry.gain_limits or (0.0 if entry.is_rotor else -UNLIMITED, UNLIMITED) for entry in spec.inputs]
    tables = np.ones((outputs, inputs)), np.zeros((outputs, 1 + inputs)), np.array(limits).T.copy()
    return Changes(np.zeros(1, np.bool_), *tables)


@inline
def offset_at(design: Design, output: int, x: Floats, offsets: Floats) -> float:
    value: float = offsets[0]
    for k in range(design.outputs[output].slopes):
        index = design.named[output, k]
        value += offsets[1 + k] * scaled(design.tables.inputs, index, x[index], 1.0)
    return value


@inline
def total_gains(changes: Changes, design: Design, output: int, further: Floats, out: Floats) -> None:
    """With the estimator's `further` ones, which are by control."""
    for index in range(len(out)):
        out[index] = changes.gains[output, index]
    for k in range(design.outputs[output].controls):
        index = design.controls[output, k]
        out[index] = min(max(out[index] + further[k], changes.limits[0, index]), changes.limits[1, index])


@inline
def move_origin(changes: Changes, output: int, step: float) -> None:
    changes.offsets[output, 0] += step


def clear_offsets(changes: Changes, output: int) -> None:
    changes.offsets[output] = 0.0


def set_tracking(changes: Changes, tracking: bool) -> None:
    changes.tracking[0] = tracking


def relinearise(changes: Changes, output: int, controls: Ints, step: Floats) -> None:
    """Add a step of one output's offsets, and then of these controls' gains."""
    head = len(step) - len(controls)
    changes.offsets[output, :head] += step[:head]
    changes.gains[output, controls] += step[head:]


def take_over(changes: Changes, gains: Floats, offsets: Floats) -> None:
    changes.gains[:], changes.offsets[:] = gains, offsets
