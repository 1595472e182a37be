"""A weakened surface may be iced or blown back, so its gain holds only where the flight has since borne it out.

Along the surface's own deflection, and along each input of a spline, the innovations are regressed on its effect at
a few nodes. With U and I the sums there, and P the prior variance of the gain's local error, that error's expected
square is (U V)² + V, where V = 1 / (I + 1/P). A loss that a node shows beyond chance counts whatever P is.
"""

import math
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints, Records
from loftline.basis.design import Design, scaled
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.faults.detector import INFORMATION, INNOVATION, SCORE, WEIGHT, Detector
from loftline.saved import Derived
from loftline.spec import Spec

NODES = tuning.GAIN_NODES
NO_SURFACE = -1


class Places(NamedTuple):
    surfaces: Ints  # (inputs): each one's number among the surfaces
    along: Ints  # (surfaces, lines): the inputs that its nodes lie along


class LocalGains(NamedTuple):
    places: Derived[Places]
    sums: Floats  # (2, surfaces, lines, NODES): U and I
    creep: Floats  # (1): the largest gradual loss of any surface


def new_local_gains(spec: Spec) -> LocalGains:
    controls = [index for index in spec.controls if not spec.inputs[index].is_rotor]
    states = {axis.input for terms in spec.terms for term in terms for axis in term.axes} - set(spec.controls)
    along = np.array([[index, *sorted(states)] for index in controls], np.int64).reshape(-1, 1 + len(states))
    surfaces = np.full(len(spec.inputs), NO_SURFACE)
    surfaces[controls] = range(len(controls))
    return LocalGains(Places(surfaces, along), np.zeros((2, *along.shape, NODES)), np.zeros(1))


@inline
def _between_nodes(inputs: Records, index: int, line: int, x: Floats) -> tuple[int, float]:
    """The node below, and the share of the one above."""
    z = min(max(scaled(inputs, index, x[index], 1.0), -1.0), 1.0)
    if line == 0:  # free play and blow-back set in at small deflections, so the nodes crowd there
        neutral = scaled(inputs, index, inputs[index].neutral, 1.0)
        travel = 1.0 - neutral if z > neutral else 1.0 + neutral
        z = math.copysign(math.sqrt(abs(z - neutral) / max(travel, 1e-9)), z - neutral)
    place = (z + 1.0) * (NODES - 1) / 2
    node = min(max(int(place), 0), NODES - 2)
    return node, place - node


@inline
def add_block(local: LocalGains, detector: Detector, design: Design, output: int, x: Floats) -> None:
    """After `detector.set_block`. A node forgets as new evidence comes, and not with time."""
    space, innovation = design.outputs[output], detector.innovations[output, INNOVATION]
    weight = detector.innovations[output, WEIGHT] / detector.long_run[output].factor
    for k in range(space.controls):
        surface = local.places.surfaces[design.controls[output, k]]
        effect = detector.signatures[output, 1 + space.slopes + k]
        for line in range(0 if surface == NO_SURFACE else local.places.along.shape[1]):
            below, share = _between_nodes(design.tables.inputs, local.places.along[surface, line], line, x)
            scores, informations = local.sums[SCORE, surface, line], local.sums[INFORMATION, surface, line]
            for node in (below, below + 1):
                weighted = weight * effect * (1.0 - share if node == below else share)
                kept = 1.0 / (1.0 + weighted * effect * tuning.SUREST_LOCAL_GAIN**2)
                scores[node] = kept * (scores[node] + weighted * innovation)
                informations[node] = kept * (informations[node] + weighted * effect)


def forget(local: LocalGains, controls: Ints) -> None:
    """Their gains may have changed, so earlier flight no longer bears them out."""
    surfaces = local.places.surfaces[controls]
    local.sums[:, surfaces[surfaces != NO_SURFACE]] = 0.0


def suspect_all(local: LocalGains, control: int, gain: float) -> None:
    """A control has crept to this gain. What weakens one surface so, such as ice, may act on all, and anywhere."""
    if abs(gain) < 1 and local.places.surfaces[control] != NO_SURFACE:
        local.creep[0], local.sums[:] = max(local.creep[0], 1 - abs(gain)), 0.0


def node_variances(local: LocalGains, gains: Floats, trends: bool) -> Floats:
    """By surface, line and node. `gains` is by input. Until `trends` show, the nodes hold a new model's own errors."""
    lost = (1 - np.abs(gains[local.places.along[:, 0]])).clip(local.creep[0])
    score, information = local.sums[SCORE], np.abs(local.sums[INFORMATION]) + 1e-100
    prior = (tuning.UNEVEN_LOSS * lost)[:, None, None] ** 2
    variance = prior / (1 + prior * information)
    shown = (np.minimum(score, 0) / information) ** 2 - tuning.NODE_CHANCES / information
    return np.asarray(np.maximum((score * variance) ** 2 + variance, trends * tuning.MISFIT_MARGIN * shown))


@inline
def variance_at(places: Places, variances: Floats, inputs: Records, index: int, x: Floats) -> float:
    """Of one input's gain at x: the largest along any line."""
    surface, largest = places.surfaces[index], 0.0
    for line in range(0 if surface == NO_SURFACE else places.along.shape[1]):
        below, share = _between_nodes(inputs, places.along[surface, line], line, x)
        nodes = variances[surface, line]
        largest = max(largest, nodes[below] + share * (nodes[below + 1] - nodes[below]))
    return largest
