"""The gains and offsets in force, and the watch that each residual passes on its way to an alarm."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Records
from loftline.basis.design import Design, scaled
from loftline.basis.row import Record
from loftline.jit import inline
from loftline.learn.faults import predictive
from loftline.learn.faults.detector import NO_CHANGE, Z_SQUARED, Detector, Z, close_block, new_detector, observe
from loftline.learn.faults.regression import Regression, new_regression, track
from loftline.learn.faults.steps import STEP_SPAN, sees_step
from loftline.learn.tuning import RECENT_SAMPLES as RECENT
from loftline.learn.tuning import SHORT_WINDOWS

SUSPECTED, SUDDEN, GRADUAL = range(1, 4)  # an alarm is one of these, or 0
STATUS = np.dtype([(name, "i8") for name in ("alarm", "tracking", "settling")])


class Faults(NamedTuple):
    status: Records  # (outputs): the watch raises alarms, and the tracker answers them
    gains: Floats  # (outputs, inputs)
    offsets: Floats  # (outputs, 1 + inputs): on the constant, from the output's origin, and on the slopes in order
    predictive: Records  # (outputs)
    usual_steps: Floats  # (outputs): see `faults.steps`
    detector: Detector
    regression: Regression


def new_faults(design: Design) -> Faults:
    outputs, inputs = design.named.shape
    regressors = 1 + int((design.outputs["slopes"] + design.outputs["controls"]).max())
    return Faults(
        np.zeros(outputs, STATUS),
        np.ones((outputs, inputs)),
        np.zeros((outputs, 1 + inputs)),
        np.zeros(outputs, predictive.PREDICTIVE),
        np.zeros(outputs),
        new_detector(outputs, regressors),
        new_regression(outputs, regressors),
    )


@inline
def offset_at(design: Design, output: int, x: Floats, offsets: Floats) -> float:
    value: float = offsets[0]
    for k in range(design.outputs[output].slopes):
        index = design.named[output, k]
        value += offsets[1 + k] * scaled(design.tables.inputs, index, x[index], 1.0)
    return value


@inline
def watch_sample(
    faults: Faults,
    design: Design,
    clock: Record,
    output: int,
    statistics: Record,
    explored: Floats,
    x: Floats,
    by_gain: Floats,
    residual: float,
    weight: float,
) -> None:
    """The regressors are what a change could multiply: 1, each scaled input, then each control's effect."""
    space, status, own = design.outputs[output], faults.status[output], faults.predictive[output]
    past, seen = faults.regression.latest[output], clock.seen
    latest, earlier, oldest = past[seen % RECENT], past[(seen - STEP_SPAN) % RECENT], past[(seen + 1) % RECENT]
    latest[0], latest[-1], travel, commanded = 1.0, residual, 0.0, 0.0
    for k in range(space.slopes):
        index = design.named[output, k]
        latest[1 + k] = z = scaled(design.tables.inputs, index, x[index], 1.0)
        travel += (z - oldest[1 + k]) ** 2
        if not explored[0, index] <= z <= explored[1, index]:
            predictive.start_exploring(own, clock.rate)
    for k in range(space.controls):
        latest[1 + space.slopes + k] = effect = by_gain[design.controls[output, k]]
        commanded += abs(effect - earlier[1 + space.slopes + k])
    if sees_step(faults.usual_steps, output, statistics, own, clock, commanded) and not status.alarm:
        status.alarm = SUSPECTED
    regressors = latest[: 1 + space.slopes + space.controls]
    observe(faults.detector.blocks[output], faults.detector.block_sums[output], regressors, residual, weight)
    faults.regression.travel[output] = travel
    if status.tracking:
        track(faults.regression, output, statistics, own.leverage, clock.rate, latest, weight)


@inline
def watch_block(
    faults: Faults, design: Design, rate: float, output: int, statistics: Record, verified: float, bare: bool
) -> bool:
    """Judge the block that has just ended, and say whether it raised an alarm."""
    space, block, sums = design.outputs[output], faults.detector.blocks[output], faults.detector.block_sums[output]
    altered = 0.0  # the model's errors follow the controls' effects, also where those cancel or have changed
    for k in range(space.controls):
        change = faults.gains[output, design.controls[output, k]] - 1.0
        altered += change**2 * sums[Z_SQUARED, 1 + space.slopes + k] / (sums[Z, 0] + 1e-300)
    effects = max(faults.detector.effects[output], altered)
    predictive.end_block(faults.predictive[output], rate, block.visits, verified, statistics.variance, effects, bare)
    window = close_block(faults.detector, output, statistics, faults.predictive[output], rate, 1 + space.slopes)
    if window != NO_CHANGE:
        faults.status[output].alarm = SUDDEN if window < SHORT_WINDOWS else GRADUAL
    return window != NO_CHANGE
