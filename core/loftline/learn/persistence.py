"""A learner as named arrays, and back. docs/model-file.md defines those under "model/".

Those under "resume/" are this algorithm's own. If they are another's, or do not fit, learning is rebuilt without them.
Kernels check no bounds, so all that they index by is checked here.
"""

import numpy as np

from loftline.basis.layout import Layout
from loftline.errors import ModelFileError
from loftline.learn import tuning
from loftline.learn.coarse.basis import basis_size
from loftline.learn.coarse.equations import is_gram_matrix
from loftline.learn.coarse.kalman import vector_span
from loftline.learn.detail.level import weigh_cells
from loftline.learn.detail.passes import CHANGED
from loftline.learn.evidence import Evidence
from loftline.learn.hold import HELD, HELD_ROWS, RELEASED, WAITING_ROWS
from loftline.learn.knowledge import Changes, Knowledge, Statistics, Summed
from loftline.learn.noise.residuals import noise_correlation
from loftline.learn.samples import BUCKETS, KEPT, STORED, Rows, new_rows, some_rows
from loftline.learn.updates import Updates
from loftline.optimum.information import Information, Samples
from loftline.saved import Arrays, checked, copy_arrays, flatten, prefixed, require, under

RESUME_VERSION = 1  # raise it when an array under "resume/" changes its meaning
MAX_COUNT = 1 << 62  # so that counting on cannot overflow


def named_arrays(updates: Updates, evidence: Evidence, opening: np.ndarray) -> dict[str, np.ndarray]:
    return _live(updates, evidence, opening) | prefixed("model", _derived(updates))


def _rows(name: str, rows: Rows) -> dict[str, np.ndarray]:
    return prefixed(name, rows.samples._asdict() | {"detail": rows.detail})


def _live(updates: Updates, evidence: Evidence, opening: np.ndarray) -> dict[str, np.ndarray]:
    """The learner's own arrays, which are all that it needs to go on exactly."""
    work, estimator, estimates = updates.work, updates.estimator, updates.tracker.estimates
    hold, store, (coarse, detail), faults = work.hold, work.store, work.levels, work.faults
    model = {
        "gains": faults.gains,
        "offsets": faults.offsets,
        "gain_variance": estimates.gain_variance,
        "slope_variance": estimates.slope_variance,
        "mirrored": updates.recovery.mirrored,
        "moments": work.excitation.moments,
        "separable": updates.monitor.motion.separable,
        "visits": detail.cells.visits.weight,
        "recent/repeated": hold.counts[RELEASED : RELEASED + 1],
    }
    model |= _rows("samples", some_rows(store.rows, slice(store.counts[STORED])))
    model |= _rows("recent", some_rows(hold.rows, slice(hold.counts[HELD])))
    parts = {
        "version": np.array([RESUME_VERSION]),
        "opening": opening,
        "clock": work.clock,
        "statistics": work.statistics,
        "excitation": (*work.excitation[1:3], *updates.monitor.motion[:2], updates.monitor.updated),
        "hold": (hold.counts, hold.stamps[: hold.counts[HELD]]),
        "store": (store.counts, store.bucket[: store.counts[STORED]], store.population, store.newest),
        "kalman": (*coarse.kalman[1:-1], coarse.visits, estimator.solver.covariance, estimator.solver.schedule),
        "cells": (detail.cells.local, detail.cells.reduced, *detail.cells.visits[1:]),
        "adam": detail.adam,
        "shrinkage": detail.shrinkage[:6],
        "changed": detail.passes.changed[: detail.passes.counts[CHANGED]],
        "correction": estimator.passes.correction(),
        "collinearity": (estimator.collinearity.variance, estimator.collinearity.due),
        "faults": (faults.status, *faults[3:]),
        "served": work.served[:2],
        "affine": work.served.affine,
        "evidence": (evidence.posterior.units, evidence.posterior.priors, evidence.posterior.noise, *evidence[1:]),
    }
    resume = prefixed("tracker", updates.tracker.arrays())
    for output, own in enumerate(estimator.solver.equations):
        model[f"equations/{output}/gram"] = own.information.gram
        parts[f"equations.{output}"] = *own.information[1:], own.centre, own.strengths, own.least_strengths, own.noise
    for name, part in parts.items():
        resume.update(flatten(name, part))
    return prefixed("model", model) | prefixed("resume", resume)


def _derived(updates: Updates) -> dict[str, np.ndarray]:
    """The rest of the model, which follows from the learner's arrays."""
    work, basis, kalman = updates.work, updates.estimator.basis, updates.work.levels.coarse.kalman
    arrays = {f"statistics/{name}": work.statistics[name].copy() for name in ("mean", "variance", "noise")}
    arrays["statistics/weight"] = work.statistics["count"].copy()
    arrays["statistics/correlation"] = np.array([noise_correlation(statistics) for statistics in work.statistics])
    for output, equations in enumerate(updates.estimator.solver.equations):
        span, (_, moment, totals) = vector_span(kalman, output), equations.information
        sums = {
            "moment": moment + kalman.correction[span],
            "totals": totals + np.r_[0, kalman.tracks["squares"][output]],
        }
        arrays |= prefixed(f"equations/{output}", sums | {"basis": basis.describe(output)})
    unsettled = work.faults.status["tracking"] != 0
    return arrays | {
        "coefficients": work.served.coefficients,
        "affine": updates.estimator.heads(work.served.shown),
        "bias": work.served.bias,
        "unsettled": unsettled,
    }


def read_knowledge(layout: Layout, saved: Arrays) -> Knowledge:
    model, table = under("model", saved), (len(layout.spec.outputs), len(layout.spec.inputs))
    by_output, affine = table[:1], (table[0], 1 + table[1])

    def read(name: str, shape: tuple[int, ...], kind: type = np.float64, signed: bool = False) -> np.ndarray:
        array = checked(model, name, shape, np.dtype(kind))
        require(signed or (array >= 0).all(), name)
        return np.require(array, requirements=("C", "A", "W"))

    def rows(name: str) -> Rows:
        count, like = len(np.atleast_1d(model.get(f"{name}/x", ()))), _rows(name, new_rows(layout, 0))
        *samples, detail = (read(key, (count, *a.shape[1:]), signed="weight" not in key) for key, a in like.items())
        return Rows(Samples(*samples), detail)

    equations = {}
    for output, name in enumerate(f"equations/{output}/" for output in range(table[0])):
        if f"{name}basis" in model:
            basis = read(f"{name}basis", (model[f"{name}basis"].size,), np.int64)
            require((splines := basis_size(basis)) >= 0, f"{name}basis")
            size = 1 + len(layout.spec.slopes[output]) + splines
            sums = (
                read(name + key, shape, signed=True)
                for key, shape in (("gram", (size, size)), ("moment", (size,)), ("totals", (2,)))
            )
            equations[output] = Summed(basis, information := Information(*sums))
            require(is_gram_matrix(information.gram), f"{name}gram")
    statistics = Statistics._make(
        read(f"statistics/{name}", by_output, signed=name == "mean") for name in Statistics._fields
    )
    moments = read("moments", (1 + table[1],) * 2, signed=True)
    require((statistics.correlation > 0).all() and is_gram_matrix(moments), "statistics")
    variances = read("gain_variance", table), read("slope_variance", table)
    flags = read("mirrored", table, np.bool_), read("unsettled", by_output, np.bool_)
    return Knowledge(
        read("coefficients", (layout.size,), signed=True),
        read("affine", affine, signed=True),
        read("offsets", affine, signed=True),
        read("bias", by_output, signed=True),
        Changes(read("gains", table, signed=True), *variances, *flags),
        statistics,
        moments,
        read("separable", table, np.bool_),
        read("visits", (layout.cells,)),
        equations,
        rows("samples"),
        rows("recent"),
        int(read("recent/repeated", (1,), np.int64)[0]),
    )


def resume(updates: Updates, evidence: Evidence, opening: np.ndarray, saved: Arrays) -> bool:
    """Fill a new learner's arrays, and say whether they could be. If not, it is spoilt."""
    try:
        _resume(updates, evidence, opening, saved)
    except ModelFileError:
        return False
    return True


def _resume(updates: Updates, evidence: Evidence, opening: np.ndarray, saved: Arrays) -> None:
    work, (_, detail), basis = updates.work, updates.work.levels, updates.estimator.basis
    hold, store, passes = work.hold, work.store, detail.passes
    require(np.array_equal(saved.get("resume/version", ()), [RESUME_VERSION]), "version")
    for output in range(len(work.statistics)):
        require(np.array_equal(saved.get(f"model/equations/{output}/basis", [-1]), basis.describe(output)), "basis")
    copy_arrays(saved, {"resume/hold.0": hold.counts, "resume/store.0": store.counts})
    require(0 <= hold.counts[RELEASED] <= hold.counts[HELD] < HELD_ROWS, "hold")
    require(0 <= store.counts[STORED] <= min(len(store.bucket), store.counts[KEPT]) < MAX_COUNT, "store")
    changed = _distinct(saved, "resume/changed", len(passes.changed))
    passes.counts[CHANGED], passes.is_changed[changed] = len(changed), True
    updates.estimator.passes.expect(_distinct(saved, "resume/correction.vertices", len(passes.vertices)))
    copy_arrays(saved, _live(updates, evidence, opening))
    weigh_cells(detail)
    clock, tracks, stamps = work.clock[0], work.levels.coarse.kalman.tracks, hold.stamps[: hold.counts[HELD]]
    require(0 <= clock["seen"] < MAX_COUNT and tuning.RATE_RANGE[0] <= clock["rate"] <= tuning.RATE_RANGE[1], "clock")
    require(max(clock["updates_due"] - clock["seen"], 1) <= HELD_ROWS - hold.counts[HELD], "clock")
    require(hold.counts[HELD] - hold.counts[RELEASED] < WAITING_ROWS, "hold")
    require(
        hold.counts[RELEASED] <= hold.counts[HELD] and (np.diff(np.r_[0, stamps, clock["seen"] + 1]) > 0).all(), "hold"
    )
    require(
        np.isin(tracks["pending"], np.arange(tuning.MAX_PENDING)).all() and (tracks["correlation"] > 0).all(), "kalman"
    )
    require(((store.bucket >= 0) & (store.bucket < BUCKETS)).all(), "store")
    require(((store.newest >= 0) & (store.newest < max(store.counts[STORED], 1))).all(), "store")
    sizes = [work.statistics[name] for name in ("count", "variance", "noise", "power")]
    sizes += [
        work.faults.usual_steps,
        work.faults.regression.redundancy - 1,
        tracks["unit"],
        *detail.cells.visits,
        *work.levels.coarse.visits,
    ]
    sizes += [
        detail.adam.second,
        *detail.adam[2:],
        detail.shrinkage.priors,
        detail.shrinkage.ridges,
        detail.shrinkage.terms["power"],
    ]
    sizes += [updates.estimator.collinearity.variance, *(own.noise for own in updates.estimator.solver.equations)]
    require(all((array >= 0).all() for array in sizes), "statistics")


def _distinct(saved: Arrays, name: str, bound: int) -> np.ndarray:
    """Indices below the bound, none of them twice."""
    indices = checked(saved, name, (np.size(saved.get(name, ())),), np.dtype(np.int64)).copy()
    require(((indices >= 0) & (indices < bound)).all() and len(np.unique(indices)) == len(indices), name)
    return indices
