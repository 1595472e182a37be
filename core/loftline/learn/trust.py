"""How far each derivative of a published version can be trusted."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from loftline import simd
from loftline.arrays import Flags, Floats, Records
from loftline.basis.design import Design, new_row, output_row
from loftline.basis.row import LOCAL, Point, Row, cell_of, design_row, locate, new_point, to_bsplines
from loftline.jit import EntryPoint, brief, brief_slices, inline, kernel
from loftline.learn.adam import DECAY_STEPS
from loftline.learn.quadratic import quadratic_form
from loftline.learn.surface import NO_MASS
from loftline.packed import Packed, unpack

if TYPE_CHECKING:
    from loftline.publish import Readout, Version

# A derivative is identified when its deviation is below this share of its healthy size, which settles its sign,
RELATIVE_DOUBT = 0.25
# or when the doubt over its input's half range is below this share of the output's deviation.
NEGLIGIBLE_DOUBT = 0.1


class Doubts(NamedTuple):
    known: Flags  # (outputs): there have been enough samples to know its scale
    jitter: Floats  # (outputs, 2): a coefficient's variance under ADAM's first steps, and steps a unit of mass
    unit: Floats  # (outputs): the noise variance times its correlation
    variance: Floats  # (outputs)
    slope_variance: Floats  # (outputs, inputs): what the covariance leaves out, for inputs scaled to ±1
    gain_variance: Floats  # (outputs, inputs)
    separable: Flags  # (outputs, inputs)
    affine: Floats  # as `Surface.affine`


class Evidence(NamedTuple):
    """Doubts, and the learner's arrays that they refer to. `visits` and `mass` go on growing."""

    doubts: Doubts
    places: Records  # see `learn.kalman`
    covariance: Floats
    visits: Floats
    mass: Floats


class Room(NamedTuple):
    """One thread's working space."""

    design: Design
    point: Point
    row: Row
    gains: Floats  # (inputs)


Spare = list[Packed[Room]]  # any thread may borrow one


class Trust:
    def __init__(self, design: Design, evidence: Evidence, spare: Spare) -> None:
        self._design, self.evidence, self._spare = design, evidence, spare

    @cached_property
    def _packed(self) -> Packed[Evidence]:
        return Packed(self.evidence)

    def assess(self, version: "Version", readout: "Readout", /) -> None:
        try:
            room = self._spare.pop()
        except IndexError:
            tables = self._design.tables
            room = Packed(Room(self._design, new_point(tables), new_row(tables), np.empty(len(tables.inputs))))
        x, jacobian, std, identified = readout.x, readout.jacobian, readout.jacobian_std, readout.identified
        if len(x) == 1:
            _assess(room, self._packed, version.coefficients, version.gains, x, jacobian, std, identified)
        else:
            for part in brief_slices(len(x)):
                arrays = x[part], jacobian[part], std[part], identified[part]
                _assess(room, self._packed, version.coefficients, version.gains, *arrays)
        self._spare.append(room)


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
    (design, point, row, gains), evidence = unpack(room), unpack(packed)
    tables, doubts = design.tables, evidence.doubts
    for number in range(len(rows)):
        x = rows[number]
        locate(tables, x, point)
        to_bsplines(tables, point)
        for output in range(len(all_gains)):
            for index in range(len(x)):
                gains[index] = all_gains[output, index]
                std[number, output, index], identified[number, output, index] = 0.0, True  # if the formula lacks it
            for k in range(design.outputs[output].slopes):
                index = design.named[output, k]
                half_range, size = tables.inputs[index].half_range, abs(jacobian[number, output, index])
                variance = doubts.slope_variance[output, index] / half_range**2
                variance += _shape_variance(design, evidence, output, x, gains, point, index, row)
                gain = gains[index]
                if gain != 1.0 or doubts.gain_variance[output, index] > 0.0:
                    gains[index] = 1.0
                    count = output_row(design, output, x, gains, point, index, row)
                    gains[index] = gain
                    healthy = _dot(design, doubts.affine[output], coefficients, output, row, count)
                    variance += doubts.gain_variance[output, index] * healthy**2
                    size = max(size, abs(healthy))
                std[number, output, index] = deviation = np.sqrt(variance) if doubts.known[output] else np.inf
                bound = max(RELATIVE_DOUBT * size, NEGLIGIBLE_DOUBT * np.sqrt(doubts.variance[output]) / half_range)
                identified[number, output, index] = doubts.separable[output, index] and deviation <= bound
            _doubt_empty_cells(design, evidence.visits, output, point, identified[number, output])


@inline
def _shape_variance(
    design: Design, evidence: Evidence, output: int, x: Floats, gains: Floats, point: Point, wrt: int, row: Row
) -> float:
    doubts, place, total = evidence.doubts, evidence.places[output], 0.0
    if not place.size:  # with no covariance, each local coefficient is taken to err alone
        for k in range(design_row(design.tables, output, x, gains, point, wrt, row, 0, LOCAL)):
            mass = evidence.mass[row.column[k]] + NO_MASS
            jitter = doubts.jitter[output, 0] / np.sqrt(1 + mass * doubts.jitter[output, 1] / DECAY_STEPS)
            error = doubts.unit[output] / mass + jitter
            total += row.value[k] ** 2 * min(error, doubts.variance[output])
        return total
    count = output_row(design, output, x, gains, point, wrt, row)
    form = quadratic_form(simd.start(evidence.covariance) + place.matrix, place.size, row, count)
    variance: float = abs(form) * doubts.unit[output]
    return variance


@inline
def _dot(design: Design, affine: Floats, coefficients: Floats, output: int, row: Row, count: int) -> float:
    space, total = design.outputs[output], 0.0
    for k in range(count):
        beyond = row.column[k] - 1 - space.slopes
        total += row.value[k] * (affine[row.column[k]] if beyond < 0 else coefficients[space.first + beyond])
    return total


@inline
def _doubt_empty_cells(design: Design, visits: Floats, output: int, point: Point, identified: Flags) -> None:
    """However smooth the rest has been, no derivative is identified in a cell that has never held a sample."""
    tables = design.tables
    for number in range(tables.first_piece[output], tables.first_piece[output + 1]):
        piece = tables.pieces[number]
        if piece.live == piece.controls and visits[piece.first_cell + cell_of(piece, point)] == 0.0:
            for k in range(piece.multipliers):
                identified[piece.multiplier[k]] = False
            for axis in range(piece.rank):
                identified[tables.slots[piece.slot[axis]].input] = False
