"""One ADAM step on a sample's own cells, and on the shared constant and slopes."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.basis.layout import Layout
from loftline.jit import inline, kernel
from loftline.learn.surface import Active

# Steps, in output deviations. They fall as 1 / sqrt(1 + steps / DECAY_STEPS), counted in each cell.
SPLINE_RATE, DECAY_STEPS = 0.025, 16_000.0
# A fine grid's cells get few steps, so their first are longer: by the term's cells an axis beyond the first number, up
# to the second. That halves over this many steps. In a coarse grid it would only fit one track, and hide the doubt.
COARSE_CELLS, MOST_YOUNG_GAIN, YOUNG_STEPS = 3.0, 10.0, 10.0
AFFINE_RATE, AFFINE_DECAY_STEPS = 0.005, 1000.0  # as SPLINE_RATE and DECAY_STEPS, counted in each output
FIRST_MOMENT_RATE = 0.5  # replayed samples are unrelated, so a longer momentum gains nothing
SECOND_MOMENT_RATE = 0.001  # a step, once the plain mean's rate has fallen to it
EPSILON = 0.16  # over the coefficients in a cell, since its basis sums to one
AFFINE_EPSILON = 0.01
MAX_CORRECTION = 1.0  # of the residual: a step never overshoots its own sample, whatever the spec


class Adam(NamedTuple):
    first: Floats  # as `Surface.local`
    second: Floats
    steps: Floats  # (cells)
    young_gain: Floats  # (cells): follows from the spec, and is not saved
    faired: Floats  # (cells): the steps at the last pass
    affine_first: Floats  # (outputs, 1 + inputs)
    affine_second: Floats
    affine_steps: Floats  # (outputs)
    # (outputs, 1 + inputs, 1 + inputs). Flight makes inputs move together, and ADAM alone would crawl along the
    # valleys between their slopes, so those are stepped in uncorrelated combinations.
    whitening: Floats


def new_adam(layout: Layout) -> Adam:
    outputs, width = len(layout.spec.outputs), 1 + len(layout.spec.inputs)
    young_gain = np.zeros(layout.cells)
    for placed in layout.terms:
        fineness = placed.term.cells ** (1 / max(len(placed.term.axes), 1))
        young_gain[placed.cell_span] = np.clip(fineness - COARSE_CELLS, 0.0, MOST_YOUNG_GAIN)
    return Adam(
        first=np.zeros(layout.local_size),
        second=np.zeros(layout.local_size),
        steps=np.zeros(layout.cells),
        young_gain=young_gain,
        faired=np.zeros(layout.cells),
        affine_first=np.zeros((outputs, width)),
        affine_second=np.zeros((outputs, width)),
        affine_steps=np.zeros(outputs),
        whitening=np.tile(np.eye(width), (outputs, 1, 1)),
    )


@inline
def _spline_rate(adam: Adam, cell: int) -> float:
    steps, young = adam.steps[cell], adam.young_gain[cell]
    rate: float = SPLINE_RATE * (1.0 + young / (1.0 + steps / YOUNG_STEPS)) / np.sqrt(1.0 + steps / DECAY_STEPS)
    return rate


@inline
def spline_gain(adam: Adam, cell: int, noise_share: float, block: int) -> float:
    """Roughly what a step multiplies the gradient by, in a cell whose residuals are this share of the variance."""
    gain: float = _spline_rate(adam, cell) * block / (np.sqrt(2 * noise_share) + EPSILON)
    return gain


@inline
def _second_moment_rate(steps: float) -> float:
    """A plain mean until the exponential one takes over, which needs no bias correction."""
    return max(1.0 / steps, SECOND_MOMENT_RATE)


@kernel
def step(
    adam: Adam,
    output: int,
    active: Active,
    count: int,
    residual: float,
    deviation: float,
    share: float,
    affine: Floats,
    local: Floats,
    moves: Floats,
) -> None:
    """Descend on the residual of the last prediction, correcting at most `share` of it. Spoils `active.basis`."""
    error, effect, width = residual / deviation, 0.0, len(affine)
    adam.affine_steps[output] += 1.0
    rate = AFFINE_RATE / np.sqrt(1.0 + adam.affine_steps[output] / AFFINE_DECAY_STEPS)
    blend, whitening = _second_moment_rate(adam.affine_steps[output]), adam.whitening[output]
    first, second = adam.affine_first[output], adam.affine_second[output]
    for k in range(width):
        white = 0.0
        for j in range(width):
            white += whitening[k, j] * active.regressors[j]
        first[k] += FIRST_MOMENT_RATE * (error * white - first[k])
        second[k] += blend * ((error * white) ** 2 - second[k])
        moves[k] = rate * first[k] / (np.sqrt(second[k]) + AFFINE_EPSILON)
        effect += moves[k] * white
    for cell in range(count):
        basis, factor = active.basis[active.end[cell] : active.end[cell + 1]], active.factor[cell]
        adam.steps[active.cell[cell]] += 1.0
        rate = _spline_rate(adam, active.cell[cell])
        blend, epsilon = _second_moment_rate(adam.steps[active.cell[cell]]), EPSILON / len(basis)
        first, second = adam.first[active.start[cell] :], adam.second[active.start[cell] :]
        for k in range(len(basis)):
            feature = factor * basis[k]
            first[k] += FIRST_MOMENT_RATE * (error * feature - first[k])
            second[k] += blend * ((error * feature) ** 2 - second[k])
            basis[k] = rate * first[k] / (np.sqrt(second[k]) + epsilon)
            effect += basis[k] * feature
    length = deviation * min(1.0, share * MAX_CORRECTION * abs(error) / (abs(effect) + 1e-300))
    for k in range(width):
        for j in range(width):
            affine[j] += length * moves[k] * whitening[k, j]
    for cell in range(count):
        basis, coefficients = active.basis[active.end[cell] : active.end[cell + 1]], local[active.start[cell] :]
        for k in range(len(basis)):
            coefficients[k] += length * basis[k]
