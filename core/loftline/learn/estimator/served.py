"""Both levels as the one B-spline that a version holds, with its constant and slopes."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints, Records
from loftline.basis.design import Design, scaled
from loftline.basis.row import Record
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.coarse.prolongation import Prolongation, add_prolonged, build_prolongation
from loftline.learn.detail.passes import take_unpublished
from loftline.learn.estimator.levels import Levels
from loftline.learn.faults.changes import Changes, total_gains
from loftline.learn.vectors import copy
from loftline.saved import Derived

STALE = -1  # in place of a revision
ALL = -1  # in place of a count of changed coefficients

# The coarse level's revision in `shown`, and the clock's count when it was put there.
SHOWING = np.dtype([(name, "i8") for name in ("revision", "seen")])


class Served(NamedTuple):
    """A change of the coarse level changes every coefficient, so a large spline is shown one only now and then."""

    showings: Records  # (outputs)
    shown: Floats  # as `Kalman.mean`
    gaps: Derived[Floats]  # (outputs): samples between two showings, for their cost
    prolongation: Derived[Prolongation]
    prolonged: Derived[Ints]  # (outputs): the revision in `smooth`
    smooth: Derived[Floats]  # the coarse level's part of `coefficients`
    coefficients: Derived[Floats]
    changed: Derived[Ints]  # which of them the last `refresh` changed
    affine: Floats  # (outputs, 1 + inputs): see `set_affine`
    gains: Floats  # (outputs, inputs)
    offsets: Floats  # as `Changes.offsets`


def new_served(basis: CoarseBasis, levels: Levels) -> Served:
    layout, prolongation = basis.fine, build_prolongation(basis)
    outputs, blocks = len(basis.sizes), np.array([sum(term.block for term in terms) for terms in layout.spec.terms])
    return Served(
        showings=np.zeros(outputs, SHOWING),
        shown=levels.coarse.kalman.mean.copy(),
        gaps=prolongation.costs / (tuning.SHOWING_COST[0] + tuning.SHOWING_COST[1] * blocks),
        prolongation=prolongation,
        prolonged=np.full(outputs, STALE),
        smooth=np.zeros(layout.size),
        coefficients=np.zeros(layout.size),
        changed=np.zeros(layout.size, np.int64),
        affine=np.zeros((outputs, 1 + len(layout.spec.inputs))),
        gains=np.ones((outputs, len(layout.spec.inputs))),
        offsets=np.zeros((outputs, 1 + len(layout.spec.inputs))),
    )


@inline
def show(served: Served, levels: Levels, seen: int, at_once: bool) -> None:
    kalman = levels.coarse.kalman
    for output in range(len(served.showings)):
        showing, place, revision = served.showings[output], kalman.places[output], kalman.tracks[output].revision
        if showing.revision != revision and (at_once or seen - showing.seen >= served.gaps[output]):
            showing.revision, showing.seen = revision, seen
            copy(kalman.mean[place.vector : place.vector + place.size], served.shown[place.vector :])


@inline
def refresh(served: Served, levels: Levels) -> int:
    """Bring the coefficients up to date, and count those that are listed as changed."""
    design, detail, places = levels.detail.design, levels.detail.cells.reduced, levels.coarse.kalman.places
    count = take_unpublished(levels.detail.passes, served.changed)
    for index in served.changed[:count]:
        served.coefficients[index] = served.smooth[index] + detail[index]
    for output in range(len(places)):
        space = design.outputs[output]
        has_parts = served.prolongation.first_part[output] < served.prolongation.first_part[output + 1]
        prolonged = served.prolonged[output]
        if prolonged == STALE or (has_parts and prolonged != served.showings[output].revision):
            served.prolonged[output], count = served.showings[output].revision, ALL
            first, end = space.first, space.first + space.size - 1 - space.slopes
            for index in range(first, end):
                served.smooth[index] = 0.0
            add_prolonged(served.prolongation, output, served.shown[places[output].vector :], served.smooth)
            for index in range(first, end):
                served.coefficients[index] = served.smooth[index] + detail[index]
    return count


@inline
def set_affine(served: Served, design: Design, changes: Changes, output: int, place: Record, bias: float) -> None:
    """One output's gains, and its constant and slopes by input, in the user's units, with its gains and offsets in."""
    inputs, head = design.tables.inputs, served.shown[place.vector :]
    gains, out = served.gains[output], served.affine[output]
    total_gains(changes, design, output, head[place.gains :], gains)
    offsets = served.offsets[output]
    for k in range(1 + design.outputs[output].slopes):
        offsets[k] = changes.offsets[output, k] + head[place.offsets + k]
    out[0] = head[0] + offsets[0] + bias
    for k in range(design.outputs[output].slopes):
        index = design.named[output, k]
        out[0] += head[1 + k] * scaled(inputs, index, inputs[index].centre, gains[index])
        out[1 + index] = (gains[index] * head[1 + k] + offsets[1 + k]) / inputs[index].half_range
