"""The report's sections and their text."""

from collections.abc import Iterator

from loftline.logs import verdict
from loftline.logs.channels import Progress
from loftline.logs.collinearity import CORRELATED, estimate_correlations, moving
from loftline.logs.diagnosis import WEAK_R2
from loftline.logs.review import Review
from loftline.report import figures, history
from loftline.report.canvas import quantity
from loftline.report.jumps import MOST_BLOCK, Jumps, find_jumps
from loftline.report.markup import charts, correlation_table, document, table, tag
from loftline.report.response import find_responses
from loftline.report.runs import Run, find_runs
from loftline.report.simulation import simulate


def render(title: str, found: Review, progress: Progress = lambda done: None) -> str:
    return document(title, _body(title, found, progress))


def _body(title: str, found: Review, progress: Progress) -> Iterator[str]:
    model, spec, flown = found.model, found.model.spec, found.flown
    yield tag("h1", title)
    yield from (tag("p", warning, "warning") for warning in found.warnings)
    yield tag(
        "p",
        "Errors over this log. They are a fair test only if the model has not learnt from it."
        if found.scores[0].linear_rms is None
        else "Errors on blocks of time held out of the fit. The charts show the rows that the model was fitted to.",
    )
    named = [score._replace(output=quantity(entry)) for score, entry in zip(found.scores, spec.outputs, strict=True)]
    yield table(verdict.score_table(named))
    yield tag("pre", "\n".join([*verdict.signal_lines(spec), *verdict.lag_lines(spec, found.lag_stds)]))
    yield from _data_section(found)
    runs = find_runs(model, found.samples)
    yield from _simulation_section(found, runs)
    jumps = find_jumps(spec, flown.x, flown.y, flown.y - found.predicted)
    for output, entry in enumerate(spec.outputs):
        yield tag("h2", quantity(entry))
        yield tag("pre", f"= {entry.formula}")
        yield from _derivative_section(found, output)
        yield from _fit_section(found, output)
        yield from _response_section(found, output, runs)
        if spec.terms[output]:
            yield from _jump_section([one for one in jumps if one.output == entry.name], found.scores[output].r2)
        progress((output + 1) / (len(spec.outputs) + 1))
    yield tag("h2", "Coverage")
    yield tag("p", "Blue is where the model has seen data, and white is extrapolation. Dots are rows of this log.")
    yield charts(figures.coverage(model, flown.x))


def _data_section(found: Review) -> Iterator[str]:
    yield tag("h2", "The data")
    lines = [line for reading in found.samples.readings for line in reading.lines()]
    yield tag("pre", "\n".join(lines + (found.stretches.lines() if found.stretches else [])))
    if found.samples.t is not None:
        yield tag("p", f"Signals as they were logged. {history.KEY}")
        yield charts(history.charts(found.model.spec, found.samples, found.stretches))


def _simulation_section(found: Review, runs: list[Run]) -> Iterator[str]:
    if simulations := simulate(found.model, runs):
        yield tag("h2", "Free simulation")
        yield tag(
            "p",
            "In the liveliest few seconds, the model (blue) starts from the log (grey) and then integrates its own "
            "rates, given only the other inputs. Signals are filtered. A coefficient under 0.3 is a good match.",
        )
        yield charts(map(figures.simulation, simulations))


def _derivative_section(found: Review, output: int) -> Iterator[str]:
    spec, x = found.model.spec, found.flown.x
    judged, own, common = (
        [one for one in each if one.output == spec.output_names[output]]
        for each in (found.derivatives, found.own, found.common)
    )
    yield tag("h3", "Derivatives")
    rows: verdict.Table = [
        ("by", "median", "std", "status"),
        *((d.input, *verdict.numbers(d), d.status) for d in judged + common),
    ]
    if own:
        yield tag("p", "This flight's own values come from a fresh fit of the same spec to it.")
        beside = ("not identifiable" if d.reason else " ± ".join(verdict.numbers(d)) for d in own)
        rows = [(*row[:3], cell, row[3]) for row, cell in zip(rows, ("this flight", *beside), strict=True)]
    yield table(rows)
    yield tag(
        "p",
        "Each is drawn along its input with the others at their medians, in a band of two standard deviations. It is "
        "solid only where it can be trusted. Dots are the derivative at rows of this log"
        + (", and the diamond is this flight's own value." if own else "."),
    )
    yield charts(figures.derivatives(found.model, output, x, judged, own))
    if len(moved := moving(spec, x, spec.slopes[output])) > 1:
        yield tag("h3", "Correlations between derivatives")
        yield tag("p", f"Between the errors of a line's slopes. Beyond ±{CORRELATED}, this log hardly tells two apart.")
        yield correlation_table([spec.input_names[index] for index in moved], estimate_correlations(x[:, moved]))


def _fit_section(found: Review, output: int) -> Iterator[str]:
    spec, flown, predicted = found.model.spec, found.flown, found.predicted[:, output]
    yield tag("h3", "Predicted against measured")
    yield charts(figures.prediction(spec.outputs[output], flown.t, flown.y[:, output], predicted))
    yield tag("h3", "Residuals")
    yield tag("p", "Measured less predicted. A mean that bends with an input is shape that the formula lacks.")
    yield charts(figures.residuals_by_input(spec, output, flown.x, flown.y[:, output] - predicted))


def _response_section(found: Review, output: int, runs: list[Run]) -> Iterator[str]:
    if responses := find_responses(found.model.spec, runs, output):
        yield tag("h3", "Frequency response")
        yield tag(
            "p",
            "From each control as logged, with the other controls' effects removed. Dots are measured, and are faint "
            f"where the coherence is under {figures.GOOD_COHERENCE}. The line is the model's.",
        )
        yield charts(map(figures.response, responses))


def _jump_section(jumps: list[Jumps], r2: float) -> Iterator[str]:
    yield tag("h3", "Jumps between cells")
    if not jumps:
        yield tag("p", f"None: no spline of up to {MOST_BLOCK} coefficients a cell has data in adjoining cells.")
        return
    text = (
        "What the data would leave at each knot without smoothing. A bar that passes its black mark is too large for "
        "chance and large enough to matter: the grid is too coarse there."
    )
    if r2 < WEAK_R2:
        text += " Most of this output is unexplained, so only gross faults of the grid can show."
    yield tag("p", text)
    yield charts(figures.jumps(jumps))
