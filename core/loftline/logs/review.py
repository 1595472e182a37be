"""A model judged against a log: the one that it was fitted to, or another flight, which gets a fit of its own."""

from dataclasses import dataclass, replace

import numpy as np

from loftline.arrays import Floats
from loftline.errors import InputError
from loftline.logs import verdict
from loftline.logs.channels import Progress
from loftline.logs.diagnosis import NO_SKILL_R2, NOISE, Derivative, caveat, diagnose, together
from loftline.logs.flown import Flown, condition
from loftline.logs.record import FitRecord
from loftline.logs.samples import Samples
from loftline.logs.stretches import Stretches, find_stretches
from loftline.logs.verdict import Score
from loftline.model import Model

# A flight contradicts a derivative if it differs by this many standard deviations, and by this share of its size.
CLEARLY, MATTERS = 3.0, 0.2
CONTRADICTED = "contradicted by this flight"


@dataclass(frozen=True)
class Review:
    model: Model
    samples: Samples
    flown: Flown
    predicted: Floats  # at the rows of `flown`
    scores: list[Score]
    derivatives: list[Derivative]
    common: list[Derivative]
    own: list[Derivative]  # beside each derivative, this flight's; empty for the log of the fit
    stretches: Stretches | None
    warnings: list[str]
    lag_stds: dict[str, float]


def review(model: Model, samples: Samples, record: FitRecord | None, progress: Progress = lambda done: None) -> Review:
    """`record` is that of the fit, while the model is unchanged. It has scores only if this is the fit's log."""
    spec, flown = model.spec, condition(model.spec, samples)
    predicted = model.evaluate(flown.x).value
    scores = (record and record.scores) or verdict.score_residuals(spec, flown.y, flown.y - predicted)
    r2, lag_std = [score.r2 for score in scores], np.array(record.lag_effect if record and record.lag_effect else 0.0)
    aliased = dict(record.aliased) if record else {}
    own, own_r2 = ([], []) if record and record.scores else _own_derivatives(model, samples, flown, progress)
    if own:
        # How well the model knew a derivative does not depend on how it fares in another flight.
        known = diagnose(model, flown, [1.0] * len(r2), aliased, lag_std)
        by_output = dict(zip(spec.output_names, zip(r2, own_r2, strict=True), strict=True))
        derivatives = [_compared(one, other, *by_output[one.output]) for one, other in zip(known, own, strict=True)]
        pairs = zip(own, derivatives, strict=True)
        own = [replace(other, reason=None) if one.caveat == CONTRADICTED else other for other, one in pairs]
    else:
        derivatives = diagnose(model, flown, r2, aliased | samples.aliased, lag_std)
    common = [] if own else list(together(model, flown, r2, aliased | samples.aliased, lag_std))
    stretches = find_stretches(spec, samples, flown)
    warnings = verdict.warnings(spec, samples.x, scores, derivatives, stretches)
    if against := [f"{one.output} by {one.input}" for one in derivatives if one.caveat == CONTRADICTED]:
        causes = "the aircraft has changed, or one of the two fits is biased"
        warnings.insert(0, f"This flight contradicts the model's derivative of {', '.join(against)}: {causes}.")
    lag_stds = record.lag_stds if record else {}
    return Review(model, samples, flown, predicted, scores, derivatives, common, own, stretches, warnings, lag_stds)


def _own_derivatives(
    model: Model, samples: Samples, flown: Flown, progress: Progress
) -> tuple[list[Derivative], list[float]]:
    fresh = Model(model.spec)
    try:
        r2 = fresh.fit(samples.x, samples.y, samples.t, progress=progress).held_out_r2.tolist()
    except InputError:  # a model that was learnt online may be too large to fit
        return [], []
    return diagnose(fresh, flown, r2, samples.aliased), r2


def _compared(one: Derivative, own: Derivative, r2: float, own_r2: float) -> Derivative:
    gap, measured = abs(one.value - own.value), own_r2 > NO_SKILL_R2 and (own.reason or NOISE).startswith(NOISE)
    if measured and not one.reason and gap > max(CLEARLY * np.hypot(one.std, own.std), MATTERS * one.size):
        return replace(one, caveat=CONTRADICTED)
    return replace(one, caveat=caveat(one.output, r2))
