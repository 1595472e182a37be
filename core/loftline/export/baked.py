"""What every export starts from: a version as a plain sum of terms, with no gains, pins or scaling left."""

import re
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.interpolate import BSpline

from loftline.arrays import Floats
from loftline.basis.extraction import extraction, knot_vector
from loftline.errors import InputError
from loftline.publish import Version
from loftline.publish.plan import taylor_coefficients
from loftline.spec import Axis, Term

# Short enough that C99's 63 significant characters still tell apart the names made from it.
NAME = re.compile(r"[A-Za-z](_?[A-Za-z0-9])*")
MAX_NAME_LENGTH = 48


class Versioned(Protocol):
    @property
    def version(self) -> Version: ...


Exportable = Version | Versioned


@dataclass(frozen=True)
class BakedTerm:
    """Adds product(x[term.multipliers]) * spline(x) to an output."""

    output: int
    term: Term
    coefficients: Floats  # shaped as the term


def version_of(model: Exportable) -> Version:
    """Read once, so that an export is of one version however the model goes on learning."""
    return model if isinstance(model, Version) else model.version


def require_name(name: str) -> None:
    if not NAME.fullmatch(name) or len(name) > MAX_NAME_LENGTH:
        raise InputError(
            f"{name!r} cannot name an export; use a letter and then letters, digits and single underscores, "
            f"up to {MAX_NAME_LENGTH} in all"
        )


def bake(version: Version) -> list[BakedTerm]:
    """Output by output. The constant and slopes stay in `version.affine`."""
    sums: dict[tuple[int, Term], Floats] = {}
    for piece in version.layout.pieces:
        placed, weight = piece.placed, piece.weight(version.gains)
        if not weight:
            continue
        coefficients, axes = weight * version.coefficients[placed.span].reshape(placed.term.shape), placed.term.axes
        for position, axis in reversed(list(enumerate(axes))):
            if axis.input in piece.pinned:
                along = BSpline(knot_vector(axis), coefficients, axis.degree, axis=position)
                coefficients = along(version.layout.neutral[axis.input])
        key = placed.output, Term(piece.multipliers, tuple(axis for axis in axes if axis.input not in piece.pinned))
        sums[key] = np.asarray(sums.get(key, 0.0) + coefficients)
    return [BakedTerm(*key, coefficients) for key, coefficients in sums.items()]


def cell_polynomials(axis: Axis) -> tuple[Floats, Floats]:
    """Each cell's middle, and its B-splines in powers of the distance from there: (cells, powers, splines)."""
    knots = np.array(axis.knots)
    middles = (knots[:-1] + knots[1:]) / 2
    return middles, taylor_coefficients(knots, extraction(axis), middles)


def sample_points(version: Version, count: int, spread: float = 1.0) -> Floats:
    """The same scattered points each time, within `spread` half ranges of the centre."""
    centre, reach = version.layout.centre, spread * version.layout.half_range
    return np.random.default_rng(0).uniform(centre - reach, centre + reach, (count, len(centre)))
