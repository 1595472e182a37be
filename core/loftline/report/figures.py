"""The charts of a model's fit, derivatives, grid and coverage."""

import io
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from loftline.arrays import Floats
from loftline.logs.clock import end_to_end
from loftline.logs.diagnosis import Derivative
from loftline.logs.flown import spread
from loftline.model import Model
from loftline.report.canvas import ALERT, DATA, MODEL, Chart, canvas, label, quantity, shortened
from loftline.report.jumps import Jumps
from loftline.report.response import Response
from loftline.report.simulation import Simulation
from loftline.spec import Output, Spec

MOST_DOTS = 3000  # in a panel; more only hide each other
MOST_DOTS_ON_TOP = 750  # in one that also has a curve or a map to show
CLOSE_UP_ROWS, UNTIMED_CLOSE_UP_ROWS = 600, 60  # rows with no time may jump about, and fewer can be followed
CURVE_POINTS = 81
HISTOGRAM_BINS = 50
MEAN_GROUPS = 24  # along an input, each with one mean residual
MOST_MAPS, MAP_POINTS = 12, 48  # maps; points a side
GOOD_COHERENCE = 0.6  # the usual least for a frequency response to be believed


def prediction(entry: Output, t: Floats | None, measured: Floats, predicted: Floats) -> Iterator[Chart]:
    along, name = "row" if t is None else "time (s)", quantity(entry)
    table: Floats = np.column_stack(
        [np.arange(len(measured), dtype=float) if t is None else end_to_end(t), measured, predicted]
    )
    dots = spread(table, MOST_DOTS)
    with canvas(png := io.BytesIO()) as panel:
        panel.plot(dots[:, 1], dots[:, 2], ".", color=MODEL, alpha=0.4)
        panel.axline((measured.mean(),) * 2, slope=1, color="black", linewidth=0.6)
        panel.set(xlabel=shortened(f"measured {label(entry)}"), ylabel="predicted")
    yield Chart(f"Predicted against measured {name}", png.getvalue())
    rows = CLOSE_UP_ROWS if t is not None else UNTIMED_CLOSE_UP_ROWS
    lively = max(np.array_split(table, max(len(table) // rows, 1)), key=lambda stretch: stretch[:, 1].std())
    with canvas(png := io.BytesIO()) as panel:
        panel.plot(lively[:, 0], lively[:, 1], color=DATA)
        panel.plot(lively[:, 0], lively[:, 2], color=MODEL)
        panel.set(xlabel=along)
    yield Chart("The liveliest stretch: measured in grey, predicted in blue", png.getvalue())
    with canvas(png := io.BytesIO()) as panel:
        panel.plot(dots[:, 0], dots[:, 1] - dots[:, 2], ".", color=DATA)
        panel.set(xlabel=along, ylabel="residual")
        shown = panel.get_ylim()
    yield Chart("Residuals through the log", png.getvalue())
    with canvas(png := io.BytesIO()) as panel:
        panel.stairs(*np.histogram(measured - predicted, HISTOGRAM_BINS, shown), fill=True, color=DATA)
        panel.set(xlabel="residual", ylabel="rows")
    yield Chart("How the residuals are spread", png.getvalue())


def residuals_by_input(spec: Spec, output: int, x: Floats, residuals: Floats) -> Iterator[Chart]:
    dots = spread(np.column_stack([x, residuals]), MOST_DOTS)
    for index in spec.slopes[output]:
        groups = np.array_split(np.argsort(x[:, index]), min(MEAN_GROUPS, len(x)))
        with canvas(png := io.BytesIO()) as panel:
            panel.plot(dots[:, index], dots[:, -1], ".", color=DATA, alpha=0.5)
            panel.plot([x[g, index].mean() for g in groups], [residuals[g].mean() for g in groups], color=MODEL)
            panel.set(xlabel=label(spec.inputs[index]), ylabel="residual")
        yield Chart(f"Along {spec.input_names[index]}", png.getvalue())


def derivatives(
    model: Model, output: int, x: Floats, judged: Sequence[Derivative], own: Sequence[Derivative]
) -> Iterator[Chart]:
    spec, points = model.spec, spread(x, MOST_DOTS_ON_TOP)
    flown = model.evaluate(points).jacobian[:, output]
    for place, (index, one) in enumerate(zip(spec.slopes[output], judged, strict=True)):
        entry, sweep = spec.inputs[index], np.tile(np.median(x, axis=0), (CURVE_POINTS, 1))
        along = sweep[:, index] = np.linspace(entry.low, entry.high, CURVE_POINTS)
        slope, assessment = model.evaluate(sweep).jacobian[:, output, index], model.assess(sweep)
        known = assessment.identified[:, output, index] & (not (one.reason or one.caveat))
        with canvas(png := io.BytesIO()) as panel:
            panel.plot(points[:, index], flown[:, index], ".", color=DATA, alpha=0.5)
            panel.axhline(0, color="black", linewidth=0.6)
            panel.plot(along, slope, "--", color=ALERT)
            panel.plot(along, np.where(known, slope, np.nan), color=MODEL, linewidth=1.8)
            if own and not own[place].reason:
                mark = np.median(x[:, index]), own[place].value, 2 * own[place].std
                panel.errorbar(*mark, fmt="D", color="black", markersize=6)
            # The band may be unbounded where nothing was flown, and must not flatten the curve.
            low, high = panel.get_ylim()
            span, band = high - low, 2 * np.hypot(assessment.jacobian_std[:, output, index], one.lag_std)
            room = min(float(np.median(band)), 2 * span)
            band = np.minimum(band, 4 * span)
            panel.fill_between(along, slope - band, slope + band, color=MODEL, alpha=0.18, linewidth=0)
            panel.set(xlabel=label(entry), ylabel="derivative", ylim=(low - room, high + room))
        yield Chart(f"By {entry.name}: {one.status.partition(':')[0]}", png.getvalue())


def coverage(model: Model, x: Floats) -> Iterator[Chart]:
    """Maps for the pairs of inputs that share a spline first, then for others."""
    spec, points = model.spec, spread(x, MOST_DOTS_ON_TOP)
    named, names = spec.named_inputs, spec.input_names
    shared = [pair for terms in spec.terms for term in terms for pair in combinations(term.inputs, 2)]
    if len(named) == 1:
        entry, sweep = spec.inputs[named[0]], np.tile(points[0], (CURVE_POINTS, 1))
        sweep[:, named[0]] = np.linspace(entry.low, entry.high, CURVE_POINTS)
        with canvas(png := io.BytesIO()) as panel:
            panel.plot(sweep[:, named[0]], model.assess(sweep).coverage, color=MODEL)
            panel.set(xlabel=label(entry), ylabel="coverage", ylim=(0, 1.05))
        yield Chart(f"Along {entry.name}", png.getvalue())
    for first, second in list(dict.fromkeys([*shared, *combinations(named, 2)]))[:MOST_MAPS]:
        grid = model.version.coverage.map(names[first], names[second], MAP_POINTS)
        with canvas(png := io.BytesIO()) as panel:
            panel.pcolormesh(grid.first, grid.second, grid.coverage.T, cmap="Blues", vmin=0, vmax=2.5)
            panel.plot(points[:, first], points[:, second], ".", color="black", alpha=0.6, markersize=2)
            panel.set(xlabel=label(spec.inputs[first]))
        yield Chart(f"{names[second]} against {names[first]}", png.getvalue())


def jumps(found: Sequence[Jumps]) -> Iterator[Chart]:
    for one in found:
        with canvas(png := io.BytesIO()) as panel:
            colours = np.where(one.at_knots > one.limits, ALERT, MODEL)
            panel.vlines(one.knots, 0, np.nan_to_num(one.at_knots), colors=colours, linewidth=4)
            panel.plot(one.knots, one.limits, "_", color="black", markersize=12, markeredgewidth=1.2)
            panel.set(xlabel=shortened(f"knots of {one.input}"), ylabel="RMS jump", ylim=(0, None))
            panel.margins(x=0.15)
        yield Chart(f"{one.term} along {one.input}: {one.verdict}", png.getvalue())


def response(one: Response) -> Chart:
    good = one.coherence >= GOOD_COHERENCE
    phase = np.degrees(np.unwrap(np.angle(one.modelled)))
    measured_phase = phase + np.degrees(np.angle(one.measured * one.modelled.conj()))
    with np.errstate(divide="ignore"):
        gains = 20 * np.log10(np.abs([one.measured, one.modelled]))
    with canvas(png := io.BytesIO(), 3, (3.3, 4.0), bottom=0.12, top=0.97, height_ratios=(3, 3, 2)) as panels:
        curves = (("gain (dB)", gains[0], gains[1]), ("phase (deg)", measured_phase, phase))
        for panel, (name, measured, modelled) in zip(panels, curves, strict=False):
            panel.plot(one.hz[good], measured[good], "o", color="black", markersize=4)
            panel.plot(one.hz[~good], measured[~good], "o", color=DATA, alpha=0.35, markersize=4)
            panel.plot(one.hz, modelled, color=MODEL)
            panel.set(ylabel=name)
        panels[2].plot(one.hz, one.coherence, color="black")
        panels[2].axhline(GOOD_COHERENCE, color=ALERT, linestyle="--", linewidth=0.8)
        panels[2].set(xlabel="frequency (Hz)", ylabel="coherence", xscale="log", ylim=(0, 1.05))
        panels[2].xaxis.get_major_locator().set_params(subs=(1, 3))
        panels[2].xaxis.set_major_formatter("{x:g}")
        panels[2].xaxis.set_minor_formatter("")
    return Chart(f"From {one.input}", png.getvalue())


def simulation(one: Simulation) -> Chart:
    with canvas(png := io.BytesIO()) as panel:
        panel.plot(one.t, one.logged, color=DATA)
        low, high = panel.get_ylim()
        panel.plot(one.t, one.simulated, color=MODEL)
        wide = panel.get_ylim()  # a model that diverges must not flatten the log
        panel.set(xlabel="time (s)", ylim=(max(wide[0], 2 * low - high), min(wide[1], 2 * high - low)))
    return Chart(f"{one.state}: Theil's coefficient is {one.theil:.2f}", png.getvalue())
