"""Which solver suits an output, by counting operations, and what is too large for either."""

from math import prod

from loftline.basis.layout import Layout
from loftline.errors import InputError
from loftline.fit.problem import MAX_DENSE_SIZE, Problem
from loftline.optimum.modes import MAX_EXACT_MODES

MAX_PARAMETERS = 6_000_000  # of one output: about 400 bytes each
MAX_PRODUCTS = 3e10  # rows times the coefficients that a row touches, for one of some hundred iterative steps
MAX_SORTED_BYTES = 8 << 30  # of the rows' basis functions, which iterative steps keep

MAX_FACTORED = 3000  # parameters: the folds' Gram matrices then take about 1 GB
FACTORISATIONS = 40  # in a whole dense fit, over tuning and validation
SCATTERED_STEPS, FLIGHT_STEPS = 60, 600  # of conjugate gradients, in a whole fit
STEP_SLOWNESS = 6  # multiply-adds of a large matrix product that one in a cell's small product costs
TERM_OVERHEAD = 600  # multiply-adds that each term costs a row and step, besides its products


def refuse_too_large(layout: Layout, rows: int) -> None:
    for name, terms in zip(layout.spec.output_names, layout.spec.terms, strict=True):
        size, touched = sum(prod(term.shape) for term in terms), sum(term.block for term in terms)
        row_bytes = sum(8 * (2 + sum(axis.order for axis in term.axes)) for term in terms)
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
