"""The report's text and layout."""

import base64
from collections.abc import Iterator, Sequence
from html import escape

from loftline.arrays import Floats
from loftline.logs import verdict
from loftline.logs.diagnosis import Derivative, diagnose
from loftline.logs.flown import Flown, condition
from loftline.logs.samples import Samples
from loftline.logs.verdict import Score, Table
from loftline.model import Model
from loftline.report import figures
from loftline.report.jumps import MOST_BLOCK, Jumps, find_jumps

_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2530; background: #fff; max-width: 72rem; margin: 2rem auto;
  padding: 0 1rem }
h2 { border-top: 1px solid #d5dae0; margin-top: 2.5rem; padding-top: 1rem } h3 { margin: 1.5rem 0 0 }
p { margin: .4rem 0; color: #4a5561 } img { width: 100% } pre { white-space: pre-wrap }
table { border-collapse: collapse; margin: .8rem 0; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .2rem 1.5rem .2rem 0; border-bottom: 1px solid #e6e9ed }
.warning { color: #1c2530; background: #fdf1ea; border-left: 4px solid #c4451c; padding: .5rem .8rem }
</style>
"""


def render(title: str, model: Model, samples: Samples, held_out: Sequence[Score] = ()) -> str:
    """The page for a model and a log. `held_out` is given when the model was fitted to this very log."""
    body = "\n".join(_body(title, model, samples, held_out))
    return f"{_HEAD}{_tag('title', title)}</head>\n<body>\n{body}\n</body></html>\n"


def _body(title: str, model: Model, samples: Samples, held_out: Sequence[Score]) -> Iterator[str]:
    spec, flown = model.spec, condition(model.spec, samples)
    predicted = model.evaluate(flown.x).value
    residuals = flown.y - predicted
    own_scores = verdict.score_residuals(spec, flown.y, residuals)
    scores = held_out or own_scores
    derivatives = diagnose(model, flown, [score.r2 for score in scores])

    yield _tag("h1", title)
    for warning in verdict.warnings(spec, samples.x, scores, derivatives):
        yield f'<p class="warning">{escape(warning)}</p>'
    yield _tag(
        "p",
        "Errors on blocks of time held out of the fit. The figures below show the rows that the model was fitted to."
        if held_out
        else "Errors over this log. They are a fair test only if the model has not learnt from it.",
    )
    yield _table(verdict.score_table(scores))
    lags = verdict.lag_lines(spec)
    yield _tag("pre", "\n".join([line for reading in samples.readings for line in reading.lines()] + lags))
    jumps = find_jumps(spec, flown.x, flown.y, residuals)
    for output, entry in enumerate(spec.outputs):
        yield _tag("h2", f"{entry.name} = {entry.formula}")
        yield from _fit_section(model, output, flown, predicted[:, output])
        yield from _derivative_section(model, output, flown, [one for one in derivatives if one.output == entry.name])
        yield from _jump_section([one for one in jumps if one.output == entry.name], own_scores[output])
    yield _tag("h2", "Coverage")
    yield _tag("p", "Blue is where the model has seen data, and white is extrapolation. Dots are rows of this log.")
    yield _image(figures.coverage(model, flown.x), "Coverage of the inputs")


def _fit_section(model: Model, output: int, flown: Flown, predicted: Floats) -> Iterator[str]:
    entry, measured = model.spec.outputs[output], flown.y[:, output]
    yield _tag("h3", "Predicted against measured")
    yield _image(figures.prediction(entry, flown.t, measured, predicted), f"Predicted against measured {entry.name}")
    yield _tag("h3", "Residuals")
    yield _tag("p", "Measured less predicted. A mean that bends with an input is shape that the formula lacks.")
    yield _image(figures.residuals_by_input(model, output, flown.x, measured - predicted), f"Residuals of {entry.name}")


def _derivative_section(model: Model, output: int, flown: Flown, derivatives: list[Derivative]) -> Iterator[str]:
    yield _tag("h3", "Derivatives and their uncertainty")
    yield _tag(
        "p",
        "Along each input with the others at their medians, in a band of two standard deviations; dashed where not "
        "identified. Dots are the derivative at rows of this log.",
    )
    doubted = [one.input for one in derivatives if one.reason]
    yield _image(figures.derivatives(model, output, flown.x, doubted), f"Derivatives of {derivatives[0].output}")
    yield _table(verdict.derivative_table(derivatives))


def _jump_section(jumps: list[Jumps], score: Score) -> Iterator[str]:
    yield _tag("h3", "Jumps between cells")
    if not jumps:
        yield _tag("p", f"None: no spline of up to {MOST_BLOCK} coefficients a cell has data in adjoining cells.")
        return
    yield _tag(
        "p",
        "What the data would leave without smoothing. Bars well above the dashed level of chance mean that the "
        "grid is too coarse. A level of chance above the residual means that it is too fine.",
    )
    yield _image(figures.jumps(jumps), f"Jumps between the cells of {score.output}")
    header = ("term", "along", "RMS jump", "by chance", "residual", "the grid")
    rows = [(j.term, j.input, f"{j.overall:.3g}", f"{j.chance:.3g}", f"{score.rms:.3g}", j.verdict) for j in jumps]
    yield _table([header, *rows])


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"


def _table(table: Table) -> str:
    rows = ("".join(_tag("td" if number else "th", cell) for cell in row) for number, row in enumerate(table))
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def _image(png: bytes, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
