"""A learner as named arrays, and back. docs/model-file.md defines those under "model/".

Those under "resume/" are this algorithm's own. If they are another's, or do not fit, learning is rebuilt without them.
Kernels check no bounds, so each module checks all that they index by.
"""

import numpy as np

from loftline.basis.layout import Layout
from loftline.errors import ModelFileError
from loftline.learn import hold, opening, rows, samples
from loftline.learn.clock import check_clock
from loftline.learn.coarse.basis import basis_size
from loftline.learn.estimator import saving
from loftline.learn.evidence import Evidence, change_variances
from loftline.learn.faults.detector import check_detector
from loftline.learn.knowledge import Changes, Knowledge, Statistics, Summed
from loftline.learn.noise.scales import check_scales
from loftline.learn.noise.whitening import check_whitening
from loftline.learn.timing.aligner import check_alignment
from loftline.learn.updates import Updates
from loftline.optimum.information import Information, Samples, is_gram_matrix
from loftline.saved import Arrays, checked, copy_arrays, flatten, prefixed, require, require_moderate, under
from loftline.spec.limits import MAX_LAG_S

RESUME_VERSION = 4  # raise it when an array under "resume/" changes its meaning


def named_arrays(updates: Updates, evidence: Evidence) -> dict[str, np.ndarray]:
    return _live(updates, evidence) | prefixed("model", _derived(updates))


def _live(updates: Updates, evidence: Evidence) -> dict[str, np.ndarray]:
    """The learner's own arrays, which are all that it needs to go on exactly."""
    work = updates.work
    work = work._replace(opening=opening.kept(work.opening), store=samples.kept(work.store), rows=rows.held(work.rows))
    resume = dict(flatten("", work)) | dict(flatten("evidence", evidence)) | updates.arrays()
    resume["version"] = np.array([RESUME_VERSION])
    stored = {f"samples/{name}": resume.pop(f"store.samples.{name}") for name in Samples._fields}
    return prefixed("resume", resume) | prefixed("model", stored)


def _derived(updates: Updates) -> dict[str, np.ndarray]:
    """The rest of the model, which follows from the learner's arrays."""
    work, estimator, served = updates.work, updates.estimator, updates.work.served
    arrays = {f"statistics/{name}": work.scales[name].copy() for name in Statistics._fields[1:]}
    arrays["statistics/weight"] = work.scales["count"].copy()
    arrays["statistics/correlation"] += arrays["statistics/correlation"] == 0
    arrays |= saving.model_arrays(estimator, arrays["statistics/noise"] * arrays["statistics/correlation"])
    slope_variance, gain_variance = updates.signatures.by_input(change_variances(updates))
    arrays |= prefixed("recent", samples.some(work.hold.samples, hold.waiting(work.hold))._asdict())
    return arrays | {
        "coefficients": served.coefficients,
        "affine": estimator.heads(served.shown),
        "offsets": served.offsets,
        "gains": served.gains,
        "bias": work.scales["bias"].copy(),
        "gain_variance": gain_variance,
        "slope_variance": slope_variance,
        "mirrored": updates.tracker.recovery.mirrored,
        "moments": work.excitation.moments,
        "separable": updates.monitor.motion.separable,
        "lags": work.alignment.inputs["lag"].copy(),
        "shifts": work.alignment.inputs["shift"].copy(),
        "rate_terms": updates.timing.found.rate_terms[0],
    }


def read_knowledge(layout: Layout, saved: Arrays) -> Knowledge:
    model, table = under("model", saved), (len(layout.spec.outputs), len(layout.spec.inputs))
    by_output, affine = table[:1], (table[0], 1 + table[1])

    def read(name: str, shape: tuple[int, ...], kind: type = np.float64, signed: bool = False) -> np.ndarray:
        array = checked(model, name, shape, np.dtype(kind))
        require(signed or (array >= 0).all(), name)
        return np.require(array, requirements=("C", "A", "W"))

    def read_samples(name: str) -> Samples:
        count, like = len(np.atleast_1d(model.get(f"{name}/x", ()))), samples.new_samples(layout, 0)._asdict()
        return Samples._make(
            read(f"{name}/{key}", (count, *a.shape[1:]), signed=key != "weight") for key, a in like.items()
        )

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
    timing = read("lags", table[1:]), read("shifts", table[1:], signed=True), read("rate_terms", table, signed=True)
    require(np.abs(timing[:2]).max() <= MAX_LAG_S, "lags")
    return Knowledge(
        read("coefficients", (layout.size,), signed=True),
        read("affine", affine, signed=True),
        read("offsets", affine, signed=True),
        read("bias", by_output, signed=True),
        Changes(read("gains", table, signed=True), *variances, read("mirrored", table, np.bool_)),
        timing,
        statistics,
        moments,
        read("separable", table, np.bool_),
        read("visits", (layout.cells,)),
        equations,
        read_samples("samples"),
        read_samples("recent"),
    )


def resume(updates: Updates, evidence: Evidence, saved: Arrays) -> bool:
    """Fill a new learner's arrays, and say whether they could be. If not, it is spoilt."""
    try:
        _resume(updates, evidence, saved)
    except ModelFileError:
        return False
    return True


def _resume(updates: Updates, evidence: Evidence, saved: Arrays) -> None:
    work = updates.work
    require(np.array_equal(saved.get("resume/version", ()), [RESUME_VERSION]), "version")
    counts = {"opening.counts": work.opening.counts, "store.counts": work.store.counts, "rows.filled": work.rows.filled}
    copy_arrays(saved, prefixed("resume", counts))  # they give the lengths of the rest
    saving.make_room(updates.estimator, saved)
    copy_arrays(saved, _live(updates, evidence))
    require_moderate(updates.tracker.arrays().values(), "faults")
    check_clock(clock := work.clock[0])
    rows.check_rows(work.rows, clock["updates_due"] - clock["seen"])
    opening.check_opening(work.opening)
    hold.check_hold(work.hold)
    samples.check_store(work.store)
    check_alignment(work.alignment, updates.spec)
    require(0 <= work.local_gains.creep[0] <= 1, "faults")
    require_moderate([updates.timing.skew_errors], "timing")
    check_scales(work.scales)
    check_whitening(work.whitening)
    check_detector(work.detector)
    saving.finish(updates.estimator)
