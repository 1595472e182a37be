"""Factors dense normal equations with their penalty."""

from collections.abc import Callable

import numpy as np

from loftline.arrays import Floats
from loftline.optimum.lapack import factor
from loftline.optimum.prior import Prior

# Added to the diagonal, relatively, so that rounding cannot make the matrix indefinite.
ROUNDING_GUARD = 1e-13
# Noise variance is taken as at least this share of the amplitude squared, which bounds the condition number.
MIN_NOISE = 1e-10


def factor_penalised(gram: Floats, prior: Prior, strengths: Floats, weight: float, out: Floats) -> None:
    """The Cholesky factor of the Gram matrix plus `weight` times the penalty."""
    factor_guarded(gram, out, lambda matrix: prior.add_penalty(matrix, strengths, weight))


def factor_guarded(matrix: Floats, out: Floats, add: Callable[[Floats], None] = lambda _: None) -> None:
    """The Cholesky factor of a matrix that is definite but for rounding, once `add` has added to it."""
    for guard in (ROUNDING_GUARD, np.sqrt(ROUNDING_GUARD)):
        out[:] = matrix
        add(out)
        out.reshape(-1)[:: len(out) + 1] *= 1 + guard
        try:
            factor(out)
            return
        except np.linalg.LinAlgError:
            if guard != ROUNDING_GUARD:
                raise
