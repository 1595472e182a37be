"""All that the compiled loop works on. Each part is defined, and written, by its own module."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Records
from loftline.basis.design import Design
from loftline.learn.clock import new_clock
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.faults.watch import Faults, new_faults
from loftline.learn.hold import Hold, new_hold
from loftline.learn.levels import Levels, new_levels
from loftline.learn.noise.excitation import Excitation, new_excitation
from loftline.learn.noise.residuals import STATISTICS
from loftline.learn.samples import Store, new_store
from loftline.learn.served import Served, new_served


class Scratch(NamedTuple):
    calm: Floats  # (inputs): see `noise.gate.admit`
    by_gain: Floats  # (inputs)
    residuals: Floats  # (outputs)


class Work(NamedTuple):
    clock: Records
    statistics: Records  # (outputs)
    excitation: Excitation
    hold: Hold
    store: Store
    levels: Levels
    faults: Faults
    served: Served
    scratch: Scratch


def new_work(basis: CoarseBasis, design: Design) -> Work:
    layout, levels, (outputs, inputs) = basis.fine, new_levels(basis, design), design.named.shape
    return Work(
        new_clock(),
        np.zeros(outputs, STATISTICS),
        new_excitation(layout),
        new_hold(layout),
        new_store(layout),
        levels,
        new_faults(design),
        new_served(basis, levels.coarse.kalman),
        Scratch(np.zeros(inputs), np.zeros(inputs), np.zeros(outputs)),
    )
