"""Rules for an axis's knots, degree and continuity, shared by inputs and by terms that override them."""

from itertools import pairwise

from loftline.errors import SpecError
from loftline.spec import limits

DEFAULT_CELLS = 4
DEFAULT_DEGREE = 3
DEFAULT_CONTINUITY = 1

# A narrower cell, relative to its position, leaves too few digits for the coordinate inside it.
_MIN_RELATIVE_WIDTH = 1e-12


def default_neutral(low: float, high: float) -> float:
    return min(max(0.0, low), high)


def even_knots(low: float, high: float, cells: int) -> tuple[float, ...]:
    if not 1 <= cells <= limits.MAX_CELLS:
        raise SpecError(f"cells is {cells}; it must be from 1 to {limits.MAX_CELLS}")
    check_knots((low, high), "range")
    return check_knots((*(low + (high - low) * k / cells for k in range(cells)), high), "range")


def check_knots(knots: tuple[float, ...], key: str) -> tuple[float, ...]:
    if not 2 <= len(knots) <= limits.MAX_CELLS + 1:
        raise SpecError(f"{key} has {len(knots)} values; it needs from 2 to {limits.MAX_CELLS + 1}")
    for left, right in pairwise(knots):
        if not (abs(left) <= limits.MAX_BOUND and abs(right) <= limits.MAX_BOUND):
            raise SpecError(f"{key} must be finite and within ±{limits.MAX_BOUND:g}, not {left} to {right}")
        if right - left < max(limits.MIN_WIDTH, _MIN_RELATIVE_WIDTH * max(abs(left), abs(right))):
            raise SpecError(f"{key} must increase by more than rounding, but {left} is followed by {right}")
    return knots


def resolve_continuity(degree: int, asked: int | None, otherwise: int = DEFAULT_CONTINUITY) -> int:
    """The continuity asked for, or else the nearest to `otherwise` that this degree allows."""
    if not 1 <= degree <= limits.MAX_DEGREE:
        raise SpecError(f"degree is {degree}; it must be from 1 to {limits.MAX_DEGREE}")
    highest = (degree + 1) // 2 - 1  # beyond it, a constraint would reach past the middle of a cell
    if asked is None:
        return min(otherwise, highest)
    if not 0 <= asked <= highest:
        raise SpecError(f"continuity is {asked}; degree {degree} allows from 0 to {highest}")
    return asked
