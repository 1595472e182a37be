"""The report's figures, each as the bytes of a PNG."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from typing import Any

import numpy as np

from loftline.arrays import Floats
from loftline.errors import needs_extra
from loftline.logs.flown import spread
from loftline.model import Model
from loftline.report.jumps import Jumps
from loftline.spec import Input, Output

with needs_extra("logs"):
    import matplotlib
    from matplotlib.figure import Figure

MODEL, DATA, DOUBT = "#1764ab", "#8a929b", "#c4451c"
COLUMNS = 4  # of panels
WIDTH_IN, PANEL_HEIGHT_IN, DOTS_AN_INCH = 11.0, 2.3, 130
MOST_DOTS = 3000  # in a panel; more only hide each other
MOST_DOTS_ON_TOP = 750  # in one that also has a curve or a map to show
CLOSE_UP_ROWS, UNTIMED_CLOSE_UP_ROWS = 600, 60  # rows with no time may jump about, and fewer can be followed
CURVE_POINTS = 81
HISTOGRAM_BINS = 50
MEAN_GROUPS = 24  # along an input, each with one mean residual
MOST_MAPS, MAP_POINTS = 12, 48  # three rows of panels; points a side

_STYLE: Any = {
    "font.size": 8.5,
    "text.parse_math": False,  # names are the user's text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-3, 5),
    "lines.linewidth": 1.1,
    "lines.markersize": 2,
    "lines.markeredgewidth": 0,
    "legend.frameon": False,
}


@contextmanager
def _panels(png: io.BytesIO, count: int) -> Iterator[list[Any]]:
    rows = -(-count // COLUMNS)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the page's own text still shows a name in any script
        figure = Figure((WIDTH_IN, rows * PANEL_HEIGHT_IN), layout="constrained")
        panels = figure.subplots(rows, COLUMNS, squeeze=False).ravel()
        for spare in panels[count:]:
            spare.set_visible(False)
        yield list(panels[:count])
        for panel in panels[:count]:
            panel.locator_params(axis="x", nbins=4)
        figure.savefig(png, format="png", dpi=DOTS_AN_INCH, metadata={"Software": None})


def _named(entry: Input | Output) -> str:
    if isinstance(entry, Output) and entry.differentiate:
        return f"rate of {entry.name}"
    return f"{entry.name} ({entry.unit})" if entry.unit else entry.name


def prediction(entry: Output, t: Floats | None, measured: Floats, predicted: Floats) -> bytes:
    # Flights are laid end to end, since their clocks may overlap.
    at = np.arange(len(measured)) if t is None else t[0] + np.cumsum(np.maximum(np.diff(t, prepend=t[0]), 0))
    along = "row" if t is None else "time (s)"
    table = np.column_stack([at, measured, predicted])
    dots, png = spread(table, MOST_DOTS), io.BytesIO()
    with _panels(png, 4) as (against, close_up, over_time, histogram):
        against.plot(dots[:, 1], dots[:, 2], ".", color=MODEL, alpha=0.4, markersize=3)
        against.axline((measured.mean(),) * 2, slope=1, color="black", linewidth=0.6)
        against.set(xlabel=f"measured {_named(entry)}", ylabel="predicted")
        stretches = np.array_split(
            table, max(len(table) // (CLOSE_UP_ROWS if t is not None else UNTIMED_CLOSE_UP_ROWS), 1)
        )
        lively = max(stretches, key=lambda stretch: stretch[:, 1].std())
        close_up.plot(lively[:, 0], lively[:, 1], color=DATA, label="measured")
        close_up.plot(lively[:, 0], lively[:, 2], color=MODEL, label="predicted")
        close_up.set(xlabel=f"{along}, liveliest stretch")
        close_up.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 0.98))
        over_time.plot(dots[:, 0], dots[:, 1] - dots[:, 2], ".", color=DATA, markersize=3)
        over_time.set(xlabel=along, ylabel="residual")
        histogram.hist(measured - predicted, HISTOGRAM_BINS, range=over_time.get_ylim(), color=DATA)
        histogram.set(xlabel="residual", ylabel="rows")
    return png.getvalue()


def residuals_by_input(model: Model, output: int, x: Floats, residuals: Floats) -> bytes:
    dots, png = spread(np.column_stack([x, residuals]), MOST_DOTS), io.BytesIO()
    with _panels(png, len(model.spec.slopes[output])) as panels:
        for panel, index in zip(panels, model.spec.slopes[output], strict=True):
            panel.plot(dots[:, index], dots[:, -1], ".", color=DATA, markersize=3, alpha=0.6)
            groups = np.array_split(np.argsort(x[:, index]), min(MEAN_GROUPS, len(x)))
            panel.plot([x[g, index].mean() for g in groups], [residuals[g].mean() for g in groups], color=MODEL)
            panel.set(xlabel=_named(model.spec.inputs[index]), ylabel="residual")
    return png.getvalue()


def derivatives(model: Model, output: int, x: Floats, doubted: Sequence[str]) -> bytes:
    spec, points, png = model.spec, spread(x, MOST_DOTS_ON_TOP), io.BytesIO()
    flown = model.evaluate(points).jacobian[:, output]
    with _panels(png, len(spec.slopes[output])) as panels:
        for panel, index in zip(panels, spec.slopes[output], strict=True):
            entry = spec.inputs[index]
            sweep = np.tile(np.median(x, axis=0), (CURVE_POINTS, 1))
            along = sweep[:, index] = np.linspace(entry.low, entry.high, CURVE_POINTS)
            slope, assessment = model.evaluate(sweep).jacobian[:, output, index], model.assess(sweep)
            known = assessment.identified[:, output, index] & (entry.name not in doubted)
            panel.plot(points[:, index], flown[:, index], ".", color=DATA, markersize=3, alpha=0.5)
            panel.axhline(0, color="black", linewidth=0.6)
            panel.plot(along, slope, "--", color=DOUBT)
            panel.plot(along, np.where(known, slope, np.nan), color=MODEL, linewidth=1.8)
            # The band may be unbounded where nothing was flown, and must not flatten the curve.
            low, high = panel.get_ylim()
            span, band = high - low, 2 * assessment.jacobian_std[:, output, index]
            room = min(float(np.median(band)), 2 * span)
            band = np.minimum(band, 4 * span)
            panel.fill_between(along, slope - band, slope + band, color=MODEL, alpha=0.18, linewidth=0)
            panel.set(xlabel=_named(entry), ylabel=f"∂/∂{entry.name}", ylim=(low - room, high + room))
    return png.getvalue()


def coverage(model: Model, x: Floats) -> bytes:
    """Maps for the pairs of inputs that share a spline first, then for others."""
    spec, points, png = model.spec, spread(x, MOST_DOTS_ON_TOP), io.BytesIO()
    named = spec.named_inputs
    shared = [pair for terms in spec.terms for term in terms for pair in combinations(term.inputs, 2)]
    pairs = list(dict.fromkeys([*shared, *combinations(named, 2)]))[:MOST_MAPS]
    with _panels(png, len(pairs) or 1) as panels:
        if not pairs:
            entry, sweep = spec.inputs[named[0]], np.tile(points[0], (CURVE_POINTS, 1))
            sweep[:, named[0]] = np.linspace(entry.low, entry.high, CURVE_POINTS)
            panels[0].plot(sweep[:, named[0]], model.assess(sweep).coverage, color=MODEL)
            panels[0].set(xlabel=_named(entry), ylabel="coverage", ylim=(0, 1.05))
        for panel, (first, second) in zip(panels, pairs, strict=False):
            grid = model.version.coverage.map(spec.input_names[first], spec.input_names[second], MAP_POINTS)
            panel.pcolormesh(grid.first, grid.second, grid.coverage.T, cmap="Blues", vmin=0, vmax=2.5)
            panel.plot(points[:, first], points[:, second], ".", color="black", alpha=0.6)
            panel.set(xlabel=_named(spec.inputs[first]), ylabel=_named(spec.inputs[second]))
    return png.getvalue()


def jumps(found: Sequence[Jumps]) -> bytes:
    png = io.BytesIO()
    with _panels(png, len(found)) as panels:
        for panel, one in zip(panels, found, strict=True):
            panel.vlines(one.knots, 0, np.nan_to_num(one.at_knots), color=MODEL, linewidth=4)
            panel.axhline(one.chance, color=DOUBT, linestyle="--")
            panel.set(xlabel=f"knots of {one.input}", ylabel="RMS jump", ylim=(0, None))
            panel.set_title(one.term, fontsize="medium")
            panel.margins(x=0.15)
    return png.getvalue()
