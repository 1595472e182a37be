"""One whole pass, for callers who hold their own Bernstein coefficients."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from loftline.arrays import Floats, as_floats
from loftline.cuda import on_device
from loftline.dab.arguments import Continuity, Knots, read_grid, refuse_non_finite, scale_weights
from loftline.dab.plan import Grid
from loftline.dab.sweep import sweep
from loftline.dab.workers import check_workers, divide, run_shares


def project(
    coefficients: ArrayLike,
    weights: ArrayLike | None = None,
    knots: Knots = None,
    continuity: Continuity = None,
    *,
    workers: int = 1,
) -> Floats:
    """The smooth spline nearest to a piecewise polynomial, as a new array of Bernstein coefficients.

    `coefficients` is shaped (*cells, *orders), such as (8, 8, 4, 4) for a bicubic. With equal `weights`, one a cell,
    the projection is orthogonal; otherwise a cell moves less the more it weighs. `knots` gives each axis's cell edges,
    which are even by default. `continuity` is one number or one an axis: 1 by default, or 0 below degree 3.
    `workers` threads share a large pass. A CuPy array is projected on the GPU, and the result stays there.
    """
    check_workers(workers)
    if on_device(coefficients):
        from loftline.cuda import passes

        return cast(Floats, passes.project(coefficients, weights, knots, continuity))
    source = as_floats(coefficients, "coefficients")
    grid = read_grid(source.shape, knots, continuity)
    cells = source.shape[: len(grid.axes)]
    flat = np.ones(cells).ravel() if weights is None else scale_weights(as_floats(weights, "weights"), cells)
    target = np.empty(source.shape)
    if not _share_sweep(grid, source, flat, target, workers):
        refuse_non_finite(source)
    return target


def _share_sweep(grid: Grid, source: Floats, weights: Floats, target: Floats, workers: int) -> bool:
    work = partial(sweep, grid, source.ravel(), weights, target=target.ravel())
    knots = np.arange(len(source) + 1)
    if workers == 1:
        return work(knots)
    # The two boundaries are half the work of an inner knot, so they go together, last.
    costs = np.full(len(knots), source[0].size)
    costs[-2:] //= 2
    with ThreadPoolExecutor(workers) as pool:
        return all(run_shares(pool, work, divide(np.roll(knots, -1), costs, workers)))
