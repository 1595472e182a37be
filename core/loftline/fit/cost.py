"""Which solver suits an output, by counting operations, and what is too large for either."""

from math import prod

from loftline.basis.layout import Layout
from loftline.errors import InputError
from loftline.fit.coarse import MAX_MODES
from loftline.fit.problem import MAX_DENSE_SIZE, Problem
from loftline.optimum.modes import MAX_EXACT_MODES
from loftline.processes import usable_cores
from loftline.spec import Term

MAX_PARAMETERS, PARAMETER_BYTES = 6_000_000, 400  # of one output
MAX_PRODUCTS = 3e10  # rows times the coefficients that a row touches, for one of some hundred iterative steps
MAX_SORTED_BYTES = 8 << 30  # of the rows' basis functions, which iterative steps keep
THREADS_BYTES = 2 << 30  # for all the outputs that are fitted at once

MAX_FACTORED, GRAM_BYTES = 3000, 110  # parameters; and what the folds' Gram matrices take for each pair of them
FACTORISATIONS = 40  # in a whole dense fit, over tuning and validation
SCATTERED_STEPS, FLIGHT_STEPS = 60, 600  # of conjugate gradients, in a whole fit
STEP_SLOWNESS = 6  # multiply-adds of a large matrix product that one in a cell's small product costs
TERM_OVERHEAD = 600  # multiply-adds that each term costs a row and step, besides its products


def _size(terms: tuple[Term, ...]) -> int:
    return sum(prod(term.shape) for term in terms)


def _row_bytes(terms: tuple[Term, ...]) -> int:
    return sum(8 * (2 + sum(axis.order for axis in term.axes)) for term in terms)


def useful_threads(layout: Layout, rows: int) -> int:
    """Small outputs would only queue for the GIL. There may be more threads than cores, so that all end together."""
    large = [terms for terms in layout.spec.terms if _size(terms) > MAX_DENSE_SIZE]
    if not large:
        return 1
    sizes = [_size(terms) for terms in large]
    grams = max(GRAM_BYTES * (size if size <= MAX_FACTORED else MAX_MODES) ** 2 for size in sizes)
    most = grams + PARAMETER_BYTES * max(sizes) + rows * max(map(_row_bytes, large))
    return max(min(len(large), 2 * usable_cores() - 1, THREADS_BYTES // most), 1)


def refuse_too_large(layout: Layout, rows: int) -> None:
    for name, terms in zip(layout.spec.output_names, layout.spec.terms, strict=True):
        size, touched, row_bytes = _size(terms), sum(term.block for term in terms), _row_bytes(terms)
        most_rows = int(min(MAX_PRODUCTS / touched, MAX_SORTED_BYTES / row_bytes)) if terms else rows
        if size > MAX_PARAMETERS:
            raise InputError(
                f"{name} has {size:,} coefficients, and fit solves for at most {MAX_PARAMETERS:,}. "
                "Use fewer cells, or learn, which has no such limit"
            )
        if size > MAX_DENSE_SIZE and rows > most_rows:
            raise InputError(
                f"fit takes at most {most_rows:,} rows for {name}, whose rows touch {touched:,} coefficients each, "
                f"but got {rows:,}. Thin the rows, or use splines of fewer inputs or a lower degree"
            )


def prefers_dense(problem: Problem, scattered: bool) -> bool:
    size, rows, terms = problem.prior.size, len(problem.x), problem.terms
    if problem.small:
        return True  # learning goes on from the normal equations, so they are needed anyway
    if size > MAX_FACTORED or any(axis.size > MAX_EXACT_MODES for term in terms for axis in term.axes):
        return False
    touched: int = sum(term.block for term in terms)
    steps = SCATTERED_STEPS if scattered and len(terms) == 1 else FLIGHT_STEPS
    dense: float = rows * touched**2 + FACTORISATIONS * size**3 / 6
    return dense < steps * rows * (2 * STEP_SLOWNESS * touched + TERM_OVERHEAD * len(terms))
