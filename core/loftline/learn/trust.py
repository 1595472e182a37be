"""How far each derivative of a published version can be trusted."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import uint64

from loftline.arrays import Flags, Floats, Records
from loftline.basis.design import Design, Row, new_row, output_row
from loftline.basis.row import Point, cell_of, design_row, locate, new_point, to_bsplines
from loftline.jit import EntryPoint, brief, brief_slices, inline, kernel
from loftline.learn.adam import DECAY_STEPS
from loftline.learn.surface import NO_MASS

if TYPE_CHECKING:
    from loftline.publish import Version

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


class Trust:
    def __init__(self, design: Design, evidence: Evidence, spare: list[tuple[Point, Row]]) -> None:
        """`spare` is working space, which any thread may borrow."""
        self._design, self.evidence, self._spare = design, evidence, spare

    def assess(self, version: "Version", rows: Floats, /) -> tuple[Floats, Flags]:
        # The kernel replaces each derivative with its deviation. One point takes `evaluate`'s quick path.
        std = version.evaluate(rows[0]).jacobian[None] if len(rows) == 1 else version.evaluate(rows).jacobian
        identified = np.empty(std.shape, np.bool_)
        try:
            scratch = self._spare.pop()
        except IndexError:
            scratch = new_point(self._design.tables), new_row(self._design.tables)
        state = self._design, self.evidence, version.coefficients, version.gains.copy(), *scratch
        if len(rows) == 1:
            _assess(*state, rows, std, identified)
        else:
            for part in brief_slices(len(rows)):
                _assess(*state, rows[part], std[part], identified[part])
        self._spare.append(scratch)
        return std, identified


@EntryPoint
@brief
@kernel
def _assess(
    design: Design,
    evidence: Evidence,
    coefficients: Floats,
    gains: Floats,
    point: Point,
    row: Row,
    rows: Floats,
    std: Floats,
    identified: Flags,
) -> None:
    tables, doubts = design.tables, evidence.doubts
    for number in range(len(rows)):
        x = rows[number]
        locate(tables, x, point)
        to_bsplines(tables, point)
        for output in range(len(gains)):
            for index in range(len(x)):
                identified[number, output, index] = True  # a derivative that the formula lacks is exactly 0
            for k in range(design.outputs[output].slopes):
                index = design.named[output, k]
                half_range, size = tables.inputs[index].half_range, abs(std[number, output, index])
                variance = doubts.slope_variance[output, index] / half_range**2
                variance += _shape_variance(design, evidence, output, x, gains[output], point, index, row)
                gain = gains[output, index]
                if gain != 1.0 or doubts.gain_variance[output, index] > 0.0:
                    gains[output, index] = 1.0
                    count = output_row(design, output, x, gains[output], point, index, row)
                    gains[output, index] = gain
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
        for k in range(design_row(design.tables, output, x, gains, point, wrt, row.column, row.value, True)):
            mass = evidence.mass[row.column[k]] + NO_MASS
            jitter = doubts.jitter[output, 0] / np.sqrt(1 + mass * doubts.jitter[output, 1] / DECAY_STEPS)
            error = doubts.unit[output] / mass + jitter
            total += row.value[k] ** 2 * min(error, doubts.variance[output])
        return total
    count = output_row(design, output, x, gains, point, wrt, row)
    variance: float = (
        abs(_quadratic_form(evidence.covariance[place.matrix :], place.size, row, count)) * doubts.unit[output]
    )
    return variance


@inline
def _quadratic_form(matrix: Floats, size: int, row: Row, count: int) -> float:
    """A cubic's row comes in runs of four neighbouring columns, which are taken as 4 x 4 blocks where they last."""
    column, value, total, loose = row.column, row.value, 0.0, count
    while loose >= 4 and column[loose - 1] == column[loose - 2] + 1 == column[loose - 3] + 2 == column[loose - 4] + 3:
        loose -= 4
    for i in range(loose):
        line, rest = matrix[column[i] * size :], 0.0
        for j in range(i + 1, count):
            rest += value[j] * line[uint64(column[j])]
        total += value[i] * (2 * rest + value[i] * line[column[i]])
    for i in range(loose, count, 4):
        top = column[i] * size
        a = b = c = d = 0.0
        for j in range(i, count, 4):
            at, twice = top + column[j], 1.0 if j == i else 2.0
            for k in range(4):
                share = twice * value[uint64(j + k)]
                a += share * matrix[uint64(at + k)]
                b += share * matrix[uint64(at + size + k)]
                c += share * matrix[uint64(at + 2 * size + k)]
                d += share * matrix[uint64(at + 3 * size + k)]
        total += a * value[i] + b * value[i + 1] + c * value[i + 2] + d * value[i + 3]
    return total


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
