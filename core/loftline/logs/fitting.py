"""The whole of `loftline fit`: lags, the fit, a line to compare it with, and the verdict."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from loftline.conditioning import Pace, longest_step
from loftline.logs.channels import Progress
from loftline.logs.diagnosis import Derivative, diagnose
from loftline.logs.flown import condition
from loftline.logs.lag import FoundLag, find_lags, with_lags
from loftline.logs.samples import Samples
from loftline.logs.verdict import Score, warnings
from loftline.model import Model
from loftline.spec import Spec, read_spec


@dataclass(frozen=True)
class LogFit:
    model: Model
    lags: list[FoundLag]
    rejected: dict[str, int]  # wild rows by output, which are neither fitted nor scored
    scores: list[Score]
    derivatives: list[Derivative]
    warnings: list[str]


def fit_log(spec: Spec, samples: Samples, stage: Callable[[str], Progress] = lambda name: lambda _: None) -> LogFit:
    """`stage` is told as each step starts, and returns what follows its progress."""
    x, y, t = samples.x, samples.y, samples.t
    if t is not None:
        Pace(longest_step(spec)).check(t)  # before the steps below fail for a less plain reason
    lags = find_lags(spec, x, y, t, stage("Finding lags")) if spec.unknown_lags and t is not None else []
    spec = with_lags(spec, lags)
    flown = condition(spec, samples)
    model = Model(spec)
    own = line = model.fit(x, y, t, progress=stage("Fitting"))
    if any(spec.terms):
        line = Model(linear_spec(spec)).fit(x, y, t, progress=stage("Fitting a line"))
    table = np.column_stack([own.held_out_rms, own.held_out_r2, line.held_out_rms, line.held_out_r2])
    scores = [Score(name, *row) for name, row in zip(spec.output_names, table.tolist(), strict=True)]
    derivatives = diagnose(model, flown, [score.r2 for score in scores])
    doubts = warnings(spec, x, scores, derivatives)
    if unclear := [lag.name for lag in lags if not lag.clear]:
        doubts.append(f"The log does not pin down the lag of {', '.join(unclear)}: give it in the spec if you can.")
    if stalled := [name for name, done in zip(spec.output_names, own.converged, strict=True) if not done]:
        doubts.append(f"The solver stopped short of the optimum for {', '.join(stalled)}: use fewer cells.")
    rejected = {name: count for name, count in zip(spec.output_names, own.rejected.tolist(), strict=True) if count}
    return LogFit(model, lags, rejected, scores, derivatives, doubts)


def linear_spec(spec: Spec) -> Spec:
    """The same signals and conditioning, with each output a plain sum of the inputs that it names."""
    mapping = spec.to_mapping()
    for output, named in zip(mapping["outputs"], spec.slopes, strict=True):
        output["formula"] = " + ".join(spec.input_names[index] for index in named)
    return read_spec(mapping)
