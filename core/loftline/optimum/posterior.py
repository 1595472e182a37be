"""The exact optimum from dense normal equations."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.optimum.information import Information
from loftline.optimum.lapack import factor, invert_factored, solve_factored
from loftline.optimum.prior import Prior
from loftline.optimum.setting import Setting

# Added to the diagonal, relatively, so that rounding cannot make the matrix indefinite.
ROUNDING_GUARD = 1e-13
# Noise variance is taken as at least this share of the amplitude squared, which bounds the condition number.
MIN_NOISE = 1e-10


class Posterior(NamedTuple):
    mean: Floats
    covariance: Floats  # in multiples of noise * correlation
    strengths: Floats
    noise: float  # the residuals' variance


def solve(
    information: Information,
    prior: Prior,
    setting: Setting,
    strengths: Floats,
    noise: float,
    rounds: int,
    out: Floats,
    least_noise: float = 0.0,
) -> Posterior:
    """The optimum, with its covariance in `out`. Each round also refines the strengths and the noise for the next."""
    gram, (count, squares) = information.gram, information.totals
    centred = information.moment - gram @ setting.centre
    least = max(least_noise, MIN_NOISE * setting.amplitude**2)
    for _ in range(rounds):
        weight = max(noise, least) / setting.amplitude**2 * setting.correlation
        factor_penalised(gram, prior, strengths, weight, out)
        departure = solve_factored(out, centred)
        invert_factored(out)
        strengths = prior.refine(strengths, departure / setting.amplitude, out, weight)
        mean = setting.centre + departure
        misfit = squares - mean @ (2 * information.moment - gram @ mean)
        freedom = count - float(np.vdot(gram, out))
        noise = (max(misfit, 0.0) + noise) / (max(freedom, 0.0) + 1)  # the old value counts as one sample
    return Posterior(mean, out, strengths, max(noise, least))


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
