"""Preconditioned conjugate gradients, stopped by the error itself rather than by the residual."""

from collections.abc import Callable

import numpy as np

from loftline.arrays import Floats

Operator = Callable[[Floats], Floats]

LOOK_BACK = 4  # the error is estimated from the last quarter of the steps
ROUNDING = 1e-28  # of the solution's own energy: no step can gain less and mean anything


def conjugate_gradients(
    matrix: Operator, inverse: Operator, right: Floats, start: Floats | None, tolerance: float, limit: int
) -> tuple[Floats, bool]:
    """Solve A w = right until e' A e, for the error e, is under `tolerance`. Also says if `limit` steps sufficed.

    Each step lowers e' A e by a known amount, so the last few steps show what was left before them (Hestenes and
    Stiefel). The residual would not: a preconditioner hides it where there is no data.
    """
    solution = np.zeros_like(right) if start is None else start.copy()
    residual = right.copy() if start is None else right - matrix(start)
    direction, size, gained = np.zeros_like(right), 1.0, []
    for steps in range(1, limit + 1):
        preconditioned = inverse(residual)
        size, before = float(residual @ preconditioned), size
        if size <= 0.0:
            return solution, True
        direction *= size / before
        direction += preconditioned
        image = matrix(direction)
        length = size / float(direction @ image)
        solution += length * direction
        residual -= length * image
        gained.append(length * size)
        left = max(sum(gained[-1 - steps // LOOK_BACK :]), size)
        if steps > 1 and left < max(tolerance, ROUNDING * sum(gained)):
            return solution, True
    return solution, False
