"""The standard deviation of each derivative of a published version, and whether it is identified."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from loftline.arrays import Flags, Floats
from loftline.basis.design import Design
from loftline.jit import EntryPoint, brief, brief_slices, kernel
from loftline.learn import tuning
from loftline.learn.estimator import levels
from loftline.learn.evidence import Evidence
from loftline.learn.faults.local_gains import variance_at
from loftline.packed import Packed, unpack
from loftline.results import Health

if TYPE_CHECKING:
    from loftline.publish import Readout, Version


class Room(NamedTuple):
    """One thread's working space."""

    design: Design
    probes: levels.Probes
    gains: Floats  # (inputs)


class Rooms(list[Packed[Room]]):
    """Any thread may borrow one."""

    def __init__(self, design: Design, new_probes: Callable[[], levels.Probes]) -> None:
        self._design, self._new_probes = design, new_probes

    def borrow(self) -> Packed[Room]:
        try:
            return self.pop()
        except IndexError:
            return Packed(Room(self._design, self._new_probes(), np.empty(self._design.named.shape[1])))


@dataclass
class Uncertainty:
    """See `publish.version.Trust`."""

    evidence: Evidence
    rooms: Rooms
    unavailable: tuple[int, ...]
    lags: Floats
    period: float
    health: Callable[[], Health]

    @cached_property
    def _packed(self) -> Packed[Evidence]:
        return Packed(self.evidence)

    def assess(self, version: "Version", readout: "Readout", /) -> None:
        room = self.rooms.borrow()
        x, jacobian, std, identified = readout.x, readout.jacobian, readout.jacobian_std, readout.identified
        if len(x) == 1:
            _assess(room, self._packed, version.coefficients, version.gains, x, jacobian, std, identified)
        else:
            for part in brief_slices(len(x)):
                arrays = x[part], jacobian[part], std[part], identified[part]
                _assess(room, self._packed, version.coefficients, version.gains, *arrays)
        self.rooms.append(room)


@EntryPoint
@brief
@kernel
def _assess(
    room: Packed[Room],
    packed: Packed[Evidence],
    coefficients: Floats,
    all_gains: Floats,
    rows: Floats,
    jacobian: Floats,
    std: Floats,
    identified: Flags,
) -> None:
    (design, probes, gains), evidence = unpack(room), unpack(packed)
    for number in range(len(rows)):
        x = rows[number]
        levels.move_probes(probes, x)
        for output in range(len(all_gains)):
            for index in range(len(x)):
                gains[index] = all_gains[output, index]
                std[number, output, index], identified[number, output, index] = 0.0, True  # if the formula lacks it
            for k in range(design.outputs[output].slopes):
                index = design.named[output, k]
                half_range, size = design.tables.inputs[index].half_range, abs(jacobian[number, output, index])
                variance = evidence.slope_variance[output, index] / half_range**2
                variance += levels.variance(evidence.posterior, probes, output, x, gains, index)
                healthy = size
                if gains[index] != 1.0:
                    head, gains[index] = evidence.heads[output], 1.0
                    healthy = levels.served_derivative(probes, head, coefficients, output, x, gains, index)
                    gains[index] = all_gains[output, index]
                local = variance_at(evidence.gain_places, evidence.local_gain_variance, design.tables.inputs, index, x)
                variance += (evidence.gain_variance[output, index] + local) * healthy**2
                size = max(size, abs(healthy))
                std[number, output, index] = deviation = np.sqrt(variance) if evidence.known[output] else np.inf
                negligible = tuning.NEGLIGIBLE_DEVIATION * np.sqrt(evidence.variance[output]) / half_range
                settled = deviation <= max(tuning.IDENTIFIED_DEVIATION * size, negligible)
                identified[number, output, index] = settled and evidence.separable[output, index]
            levels.exclude_unflown(evidence.posterior, probes, output, identified[number, output])
