"""The whole of `loftline fit`: lags, the fit, a line to compare it with, and the verdict."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.basis.design import build_design
from loftline.basis.layout import Layout
from loftline.basis.tables import build_tables
from loftline.conditioning import require_seconds
from loftline.fit import FitReport, find_bursts, fit_samples
from loftline.logs.channels import Progress
from loftline.logs.diagnosis import Derivative, diagnose, together
from loftline.logs.flown import Flown, condition
from loftline.logs.lag import FoundLag, derivative_std, find_lags, with_lags
from loftline.logs.misfit import Misfit
from loftline.logs.samples import Samples
from loftline.logs.stretches import Stretches, find_stretches
from loftline.logs.verdict import Score, warnings
from loftline.model import Model
from loftline.spec import Spec, linear_spec

USUAL_LAG_S = 0.05  # of a servo or a small rotor


@dataclass(frozen=True)
class LogFit:
    model: Model
    lags: list[FoundLag]
    rejected: dict[str, int]  # wild rows by output, which are neither fitted nor scored
    scores: list[Score]
    derivatives: list[Derivative]
    common: list[Derivative]  # of inputs that move together
    stretches: Stretches | None
    warnings: list[str]


def fit_log(spec: Spec, samples: Samples, stage: Callable[[str], Progress] = lambda name: lambda _: None) -> LogFit:
    """`stage` is told as each step starts, and returns what follows its progress."""
    x, y, t, bursts = without_bursts(spec, samples.x, samples.y, samples.t)
    samples = replace(samples, x=x, y=y, t=t)
    lags = resolve_lags(spec, x, y, t, stage)
    spec = with_lags(spec, lags)
    flown = condition(spec, samples)
    model = Model(spec)
    own = line = model.fit(x, y, t, progress=stage("Fitting"))
    if any(spec.terms):
        line = _score_line(spec, flown, stage("Fitting a line"))
    table = np.column_stack([own.held_out_rms, own.held_out_r2, line.held_out_rms, line.held_out_r2])
    scores = [Score(name, *row) for name, row in zip(spec.output_names, table.tolist(), strict=True)]
    evidence = model, flown, [score.r2 for score in scores], samples.aliased, derivative_std(lags)
    derivatives, stretches = diagnose(*evidence), find_stretches(spec, samples, flown)
    cautions = warnings(spec, x, scores, derivatives, stretches)
    if unclear := [lag.name for lag in lags if not lag.clear]:
        cautions.append(f"The log does not pin down the lag of {', '.join(unclear)}: give it in the spec if you can.")
    if stalled := [name for name, done in zip(spec.output_names, own.converged, strict=True) if not done]:
        cautions.append(f"The solver stopped short of the optimum for {', '.join(stalled)}: use fewer cells.")
    counts = zip(spec.output_names, (own.rejected + bursts).tolist(), strict=True)
    rejected = {name: count for name, count in counts if count}
    return LogFit(model, lags, rejected, scores, derivatives, list(together(*evidence)), stretches, cautions)


def _score_line(spec: Spec, flown: Flown, progress: Progress) -> FitReport:
    """Only its scores are wanted, so no model is made of it."""
    layout = Layout(linear_spec(spec))
    return fit_samples(layout, build_design(layout, build_tables(layout)), *flown, progress).report


def without_bursts(spec: Spec, x: Floats, y: Floats, t: Floats | None) -> tuple[Floats, Floats, Floats | None, Ints]:
    """The rows in which no output has one, and how many each output has spoilt."""
    bursts = find_bursts(spec, x, y, t)
    kept = ~bursts.any(axis=1) if bursts.any() else slice(None)
    return x[kept], y[kept], None if t is None else t[kept], bursts.sum(axis=0)


def resolve_lags(
    spec: Spec, x: Floats, y: Floats, t: Floats | None, stage: Callable[[str], Progress]
) -> list[FoundLag]:
    require_seconds(spec, t)  # before later steps fail for a less plain reason
    return find_lags(spec, x, y, t, stage("Finding lags")) if spec.unknown_lags and t is not None else []


def rehearse(spec: Spec, samples: Samples) -> Flown:
    """The rows at a usual lag. It raises what `fit_log` would, without its search or its solve."""
    lag = USUAL_LAG_S
    require_seconds(spec, samples.t)
    if samples.t is not None and (columns := list(map(spec.input_names.index, spec.unknown_lags))):
        lag = min(lag, Misfit(spec, [samples.x], samples.y, samples.t, columns).longest)
    return condition(with_lags(spec, [FoundLag(name, lag) for name in spec.unknown_lags]), samples)
