"""A fit's result in tables and plain words, for the terminal and the report alike."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.logs.diagnosis import POOR_R2, WEAK_R2, Derivative
from loftline.logs.flown import MOST_ROWS, spread
from loftline.logs.stretches import Stretches
from loftline.spec import Spec

EXACT_R2 = 1 - 1e-6  # above this, a line and a spline differ by rounding
OUTSIDE_SHARE = 0.2  # of the rows; more beyond an input's range suggests a wrong unit
WORSE_THAN_A_LINE = 1.05  # ratio of RMS errors; less could be chance

Table = list[tuple[str, ...]]  # the first row is the header


class Score(NamedTuple):
    """One output's errors. With a linear model's beside them, all are on blocks of time held out of the fit."""

    output: str
    rms: float
    r2: float
    linear_rms: float | None = None
    linear_r2: float | None = None


def score_residuals(spec: Spec, y: Floats, residuals: Floats) -> list[Score]:
    """An output that never varied gets an R2 of 0: such rows vouch for nothing."""
    rms, variance = np.sqrt(np.mean(residuals**2, axis=0)), y.var(axis=0)
    r2 = 1 - np.divide(rms**2, variance, out=np.ones_like(rms), where=variance > 0)
    return [Score(*row) for row in zip(spec.output_names, rms.tolist(), r2.tolist(), strict=True)]


def lag_lines(spec: Spec, stds: Mapping[str, float]) -> list[str]:
    lines = []
    for entry in spec.inputs:
        delay = f", after a delay of {entry.delay} s" if entry.delay else ""
        std = f" (std {stds[entry.name]:.2g} s)" if entry.name in stds else ""
        if entry.lag or delay or std:
            lines.append(f"lag of {entry.name}: {entry.lag} s{delay}{std}")
    return lines


def signal_lines(spec: Spec) -> list[str]:
    """What the outputs stand for, and how all signals were filtered."""
    lines, corners = [], {"low-pass": spec.conditioning.cutoff_hz, "high-pass": spec.conditioning.highpass_hz}
    if rates := [entry.name for entry in spec.outputs if entry.differentiate]:
        lines.append(f"modelled as rates of change, per second: {', '.join(rates)}")
    if spec.rigid_body:
        lines.append(f"moment coefficients, worked out from the gyros: {', '.join(spec.rigid_body.outputs)}")
    if filters := [f"{kind} at {hz:g} Hz" for kind, hz in corners.items() if hz]:
        lines.append(f"filters on every signal: {' and '.join(filters)}")
    return lines


def score_table(scores: Sequence[Score]) -> Table:
    if scores[0].linear_rms is None:
        return [("output", "RMS error", "R2"), *((s.output, f"{s.rms:.4g}", f"{s.r2:.4f}") for s in scores)]
    rows = [(s.output, f"{s.rms:.4g}", f"{s.r2:.4f}", f"{s.linear_rms:.4g}", f"{s.linear_r2:.4f}") for s in scores]
    return [("output", "held-out RMS", "held-out R2", "linear RMS", "linear R2"), *rows]


def derivative_table(derivatives: Sequence[Derivative]) -> Table:
    table: Table = [("derivative", "median", "std", "status")]
    return table + [(f"d {one.output} / d {one.input}", *numbers(one), one.status) for one in derivatives]


def numbers(one: Derivative) -> tuple[str, str]:
    """A derivative that is not identified gets no number, which would only look like a result."""
    return ("-", "-") if one.reason else (f"{one.value:+.4g}", f"{float(f'{one.std:.2g}'):g}")


def warnings(
    spec: Spec, x: Floats, scores: Sequence[Score], derivatives: Sequence[Derivative], stretches: Stretches | None
) -> list[str]:
    """`x` is as logged: a high-pass moves inputs, whatever their unit."""
    found = [*_about_ranges(spec, x), *_about_scores(scores)]
    if stretches and stretches.window and any(not score.r2 >= WEAK_R2 for score in scores):
        found.append(stretches.lines()[-1])
    if (missing := sum(one.reason is not None for one in derivatives)) == len(derivatives):
        found.append("The model is not identifiable from this log: do not use any of its derivatives.")
    elif missing:
        found.append(f"The log cannot identify {missing} of the {len(derivatives)} derivatives: do not invert those.")
    return found


def _about_ranges(spec: Spec, x: Floats) -> Iterator[str]:
    for entry, values in zip(spec.inputs, spread(x, MOST_ROWS).T, strict=True):
        values = values.clip(*entry.limits) if entry.limits else values
        if (share := np.mean((values < entry.low) | (values > entry.high))) > OUTSIDE_SHARE:
            yield (
                f"{entry.name} is outside its range, {entry.low:g} to {entry.high:g}, in {share:.0%} of the rows: it "
                f"runs from {values.min():.4g} to {values.max():.4g}. Check its unit (--unit {entry.name}=UNIT)."
            )


def _about_scores(scores: Sequence[Score]) -> Iterator[str]:
    if poor := [score.output for score in scores if not score.r2 >= POOR_R2]:
        yield (
            f"The result is poor for {', '.join(poor)}, with R2 under {POOR_R2}: do not rely on it. "
            "Check the channels, and keep to normal, excited flight with --start and --end."
        )
    if weak := [score.output for score in scores if POOR_R2 <= score.r2 < WEAK_R2]:
        yield f"The model explains less than half of {', '.join(weak)}: treat its derivatives as rough."
    for score in scores:
        if POOR_R2 <= score.r2 < EXACT_R2 and score.rms > WORSE_THAN_A_LINE * (score.linear_rms or np.inf):
            yield f"A line predicts {score.output} better: use fewer cells or terms."
