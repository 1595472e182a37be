"""One ADAM step on a sample's own cells.

ADAM's moments give the step's direction among a cell's coefficients. Its length is the Kalman gain of a cell that has
seen so much: it falls as one over the cell's information, and a tight prior keeps it short from the start.
"""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Records
from loftline.basis.layout import Layout
from loftline.jit import kernel
from loftline.learn import tuning
from loftline.learn.detail.cells import Active, Cells


class Adam(NamedTuple):
    first: Floats  # as `Cells.local`
    second: Floats
    steps: Floats  # (cells)
    power: Floats  # (cells): the second moment of the gradient along the cell's constant
    # (cells): the steps' lengths since the last pass, over the cell's visits. The penalty has yet to act for so long.
    unpenalised: Floats
    lifted: Floats  # (cells): the share of the ridge that a cell's own large coefficients have lifted


def new_adam(layout: Layout) -> Adam:
    return Adam._make(map(np.zeros, (layout.local_size, layout.local_size, *[layout.cells] * 4)))


@kernel
def step(
    adam: Adam,
    cells: Cells,
    pieces: Records,
    ridges: Floats,
    active: Active,
    count: int,
    residual: float,
    weight: float,
) -> None:
    """Descend on the residual of the last prediction, but never past it. `ridges` is by piece. Spoils `active`."""
    error, effect = weight * residual, 0.0
    for k in range(count):
        cell, basis, factor = active.cell[k], active.basis[active.end[k] : active.end[k + 1]], active.factor[k]
        visits, information = max(cells.visits.weight[cell], weight), cells.visits.information[cell] + 1e-300
        haste = tuning.STEP_GAIN * count * (1 << pieces[active.piece[k]].rank)
        remembered = max(min(visits, tuning.CELL_MEMORY_SAMPLES) / haste, count / tuning.LONGEST_STEP)
        ridge = (1.0 - adam.lifted[cell]) * ridges[active.piece[k]] * len(basis)
        rate = 1.0 / (remembered * information / visits + tuning.REPLAYS * ridge)
        adam.steps[cell] += 1.0
        blend = max(1.0 / adam.steps[cell], tuning.SECOND_MOMENT_RATE)  # a plain mean needs no bias correction
        adam.power[cell] += blend * ((error * factor) ** 2 - adam.power[cell])
        size = np.sqrt(adam.power[cell])
        length, epsilon = rate * size, tuning.EPSILON * size / len(basis) + 1e-300
        first, second = adam.first[active.start[k] :], adam.second[active.start[k] :]
        for j in range(len(basis)):
            feature = factor * basis[j]
            first[j] += tuning.FIRST_MOMENT_RATE * (error * feature - first[j])
            second[j] += blend * ((error * feature) ** 2 - second[j])
            basis[j] = length * first[j] / (np.sqrt(second[j]) + epsilon)
            effect += basis[j] * feature
        active.effect[k] = rate * len(basis) * weight / visits
    share = min(1.0, abs(error) / (abs(effect) + 1e-300))
    for k in range(count):
        moves, coefficients = active.basis[active.end[k] : active.end[k + 1]], cells.local[active.start[k] :]
        adam.unpenalised[active.cell[k]] += share * active.effect[k]
        for j in range(len(moves)):
            coefficients[j] += share * moves[j]
