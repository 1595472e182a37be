"""The two levels' part of a model file, and the checks of it."""

import numpy as np

from loftline.arrays import Floats
from loftline.learn import rows
from loftline.learn.coarse.kalman import check_kalman
from loftline.learn.detail.level import check_detail, weigh_cells
from loftline.learn.detail.passes import CHANGED
from loftline.learn.estimator.periodic import Estimator
from loftline.saved import Arrays, checked, prefixed, require, require_moderate

MAX_PARAMETER = 1e30  # times its output's size: far beyond any that samples give


def model_arrays(estimator: Estimator, units: Floats) -> dict[str, np.ndarray]:
    """Those under "model/". `units` is the variance of each output's noise, as the file gives it."""
    work, solver = estimator.work, estimator.solver
    arrays = {"visits": work.levels.detail.cells.visits.weight}
    for output in np.flatnonzero(work.levels.coarse.kalman.tracks["stepped"] == 0).tolist():
        ripe = rows.weighted(work.rows, work.places[output], output, estimator.ripe_rows())
        sums = solver.equations[output].information(ripe, solver.means[output], units[output])._asdict()
        arrays |= prefixed(f"equations/{output}", sums | {"basis": estimator.basis.describe(output)})
    return arrays


def make_room(estimator: Estimator, saved: Arrays) -> None:
    """Before the saved arrays are copied in, as some give the lengths of others."""
    passes, basis = estimator.work.levels.detail.passes, estimator.basis
    for output in range(0 if basis.bare else len(estimator.slopes)):
        require(np.array_equal(saved.get(f"model/equations/{output}/basis", [-1]), basis.describe(output)), "basis")
    changed = _distinct(saved, "resume/estimator/changed", len(passes.changed))
    passes.counts[CHANGED], passes.is_changed[changed] = len(changed), True
    estimator.passes.expect(_distinct(saved, "resume/estimator/correction/vertices", len(passes.vertices)))


def finish(estimator: Estimator) -> None:
    """After they have been copied in, and the scales have been checked."""
    coarse, detail = estimator.work.levels
    check_kalman(coarse.kalman)
    require(estimator.basis.bare or not coarse.kalman.tracks["stepped"].any(), "kalman")
    _check_parameters(estimator)
    check_detail(detail)
    require(np.abs(coarse.metric).max(initial=0) < MAX_PARAMETER, "metric")
    require_moderate([estimator.noise_to_unique, estimator.slope_by_lag], "noise_to_unique")
    for equations in estimator.solver.equations:
        equations.check()
    weigh_cells(detail)


def _check_parameters(estimator: Estimator) -> None:
    """Residuals that dwarf every measurement would overflow the sums of a change."""
    work, solver = estimator.work, estimator.solver
    sizes = np.maximum(np.abs(work.scales["mean"]), np.sqrt(work.scales["variance"])).clip(1.0)
    for size, mean, offsets, equations in zip(sizes, solver.means, work.changes.offsets, solver.equations, strict=True):
        require(np.abs(np.r_[mean, offsets, equations.centre]).max() / size < MAX_PARAMETER, "parameters")
    aside = np.abs(work.levels.coarse.aside)
    require((aside / sizes[: len(aside), None] < MAX_PARAMETER).all(), "parameters")


def _distinct(saved: Arrays, name: str, bound: int) -> np.ndarray:
    """Indices below the bound, none of them twice."""
    indices = checked(saved, name, (np.size(saved.get(name, ())),), np.dtype(np.int64)).copy()
    require(((indices >= 0) & (indices < bound)).all() and len(np.unique(indices)) == len(indices), name)
    return indices
