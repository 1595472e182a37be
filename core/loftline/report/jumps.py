"""The jumps that the data would leave between a spline's cells if nothing joined them. See docs/logs.md.

Each cell gets its own polynomial, fitted to the residuals. The model itself is continuous, so where two such
polynomials disagree at a boundary, that is the jump. Flipping the residuals' signs by blocks of time gives the jump
that chance alone would leave.
"""

from dataclasses import dataclass
from math import comb

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.spec import Spec, Term

MOST_BLOCK = 256  # coefficients a cell: a cubic in four inputs
MOST_NUMBERS = 1 << 23  # rows times coefficients a cell
DAMPING = 1e-4  # in rows: only to make an underdetermined cell solvable
NEAR = 0.25  # of a cell's width; a jump is measured beside rows this near the boundary
FLIPS = 24  # patterns of random signs, over which chance's jump is averaged
FLIP_BLOCKS = 128  # of time; within one, residuals keep their sign and so their correlation
COARSE_CHANCES = 3.5  # at any one knot, a jump this many times chance's is shape that the grid cannot follow,
NOTABLE = 0.25  # if it is also this share of the residual. A chance jump above the whole residual means too few rows
NEGLIGIBLE = 1e-3  # of the output's spread; a jump or residual below it needs no advice


@dataclass(frozen=True)
class Jumps:
    """RMS jumps across the boundaries along one input of one term, in the output's unit."""

    output: str
    term: str
    input: str
    knots: Floats  # the inner ones
    at_knots: Floats  # NaN where either side has no data
    limits: Floats  # a larger jump at a knot means that the grid is too coarse there
    verdict: str


def find_jumps(spec: Spec, x: Floats, y: Floats, residuals: Floats) -> list[Jumps]:
    found = []
    for output, terms in enumerate(spec.terms):
        for term in terms:
            if term.cells > 1 and term.block <= MOST_BLOCK:
                rows = slice(None, None, -(-len(x) * term.block // MOST_NUMBERS))
                found += _term_jumps(spec, output, term, x[rows], residuals[rows, output], float(y[:, output].std()))
    return found


def _term_jumps(spec: Spec, output: int, term: Term, x: Floats, residuals: Floats, spread: float) -> list[Jumps]:
    cells, places = _locate(term, x)
    multiplier = x[:, list(term.multipliers)].prod(axis=1)
    multiplier /= _rms(multiplier) or 1.0
    shape = [axis.cells for axis in term.axes]
    occupied, slots = np.unique(np.ravel_multi_index(tuple(cells), shape), return_inverse=True)
    polynomials = _fit_cells(_bernstein(term, places) * multiplier[:, None], residuals, slots)

    found = []
    for position, axis in enumerate(term.axes):
        upper = (places[position] > 0.5).astype(np.int64)
        beyond = cells.copy()
        beyond[position] += 2 * upper - 1
        neighbours = np.ravel_multi_index(tuple(beyond), shape, mode="clip")
        near = (
            (np.abs(places[position] - upper) < NEAR) & (neighbours != occupied[slots]) & np.isin(neighbours, occupied)
        )
        if not near.any():
            continue
        sides = []
        for side, edge in ((slots[near], upper[near]), (np.searchsorted(occupied, neighbours[near]), 1 - upper[near])):
            at = places[:, near]
            at[position] = edge
            values = _bernstein(term, at) * multiplier[near, None]
            sides.append(_evaluated(values, polynomials, side))
        jumps, knot = sides[0] - sides[1], (cells[position] + upper - 1)[near]
        counts = np.bincount(knot, minlength=axis.cells - 1)
        squares = (np.bincount(knot, part, len(counts)) for part in (jumps[0] ** 2, np.mean(jumps[1:] ** 2, axis=0)))
        at_knots, chance = (np.sqrt(sums / np.where(counts, counts, np.nan)) for sums in squares)
        residual, verdict = _rms(residuals), "suits the data"
        limits = np.maximum(COARSE_CHANCES * chance, max(NOTABLE * residual, NEGLIGIBLE * spread))
        if (at_knots > limits).any():
            verdict = "too coarse"
        elif _rms(jumps[1:]) > residual > NEGLIGIBLE * spread:
            verdict = "too fine"
        found.append(
            Jumps(
                spec.output_names[output],
                _label(spec, term),
                spec.input_names[axis.input],
                np.array(axis.knots[1:-1]),
                at_knots,
                limits,
                verdict,
            )
        )
    return found


def _fit_cells(basis: Floats, residuals: Floats, slots: Ints) -> Floats:
    """Each occupied cell's polynomial, for the residuals and then for each flip: (slots, coefficients, 1 + FLIPS)."""
    rows, block = basis.shape
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (FLIP_BLOCKS, 1 + FLIPS))
    signs[:, 0] = 1
    targets = residuals[:, None] * signs[np.arange(rows) * FLIP_BLOCKS // rows]
    polynomials = []
    for members in np.split(np.argsort(slots), np.cumsum(np.bincount(slots))[:-1]):
        own = basis[members]
        polynomials.append(np.linalg.solve(own.T @ own + DAMPING * np.eye(block), own.T @ targets[members]))
    return np.array(polynomials)


def _evaluated(basis: Floats, polynomials: Floats, slots: Ints) -> Floats:
    values = np.empty((polynomials.shape[2], len(slots)))
    for slot in np.unique(slots):
        values[:, slots == slot] = (basis[slots == slot] @ polynomials[slot]).T
    return values


def _locate(term: Term, x: Floats) -> tuple[Ints, Floats]:
    """Each row's cell along each axis, and its place in that cell from 0 to 1."""
    cells, places = [], []
    for axis in term.axes:
        along = np.interp(x[:, axis.input], axis.knots, np.arange(axis.cells + 1))
        cells.append(np.minimum(along.astype(np.int64), axis.cells - 1))
        places.append(along - cells[-1])
    return np.array(cells), np.array(places)


def _bernstein(term: Term, places: Floats) -> Floats:
    basis = np.ones((places.shape[1], 1))
    for axis, u in zip(term.axes, places[:, :, None], strict=True):
        k = np.arange(axis.order)
        along = [comb(axis.degree, j) for j in range(axis.order)] * u**k * (1 - u) ** (axis.degree - k)
        basis = (basis[:, :, None] * along[:, None, :]).reshape(len(u), -1)
    return basis


def _label(spec: Spec, term: Term) -> str:
    spline = f"s({', '.join(spec.input_names[axis.input] for axis in term.axes)})"
    return " * ".join([*(spec.input_names[index] for index in term.multipliers), spline])


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
