"""A log's signals over time, with its excited stretches, gaps and clipped levels."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from loftline.logs.checks import find_gaps
from loftline.logs.clock import end_to_end
from loftline.logs.samples import Samples
from loftline.logs.stretches import Stretches
from loftline.report.canvas import ALERT, EXCITED, MODEL, Chart, canvas, logged_name
from loftline.spec import Spec

KEY = (
    "Green is excited, red bars are rows left out, a red line is a clipped level, and dashes mark the suggested window."
)
COLUMNS = 1200  # of pixels or so: each shows the least and the most of its rows
MOST_GAPS = 200  # the longest
WIDTH_IN, PANEL_HEIGHT_IN, EDGE_IN = 9.0, 1.05, 0.5


def charts(spec: Spec, samples: Samples, stretches: Stretches | None) -> Iterator[Chart]:
    """Of the controls and the outputs, as they were logged."""
    history = _History(spec, samples, stretches)
    for column in (*(spec.controls or spec.named_inputs), *range(len(spec.inputs), len(history.names))):
        with canvas(png := io.BytesIO()) as panel:
            history.draw(panel, column)
            panel.set(xlabel=history.along)
        yield Chart(history.titles[column], png.getvalue())


def overview(spec: Spec, samples: Samples, stretches: Stretches | None) -> bytes:
    """Every signal in one picture."""
    history = _History(spec, samples, stretches)
    height = PANEL_HEIGHT_IN * len(history.names) + 2 * EDGE_IN
    layout = {"left": 0.08, "right": 0.98, "bottom": EDGE_IN / height, "top": 1 - EDGE_IN / height, "hspace": 0.5}
    with canvas(png := io.BytesIO(), len(history.names), (WIDTH_IN, height), **layout) as panels:
        for column, panel in enumerate(panels):
            history.draw(panel, column)
            panel.set_title(history.titles[column], loc="right", fontsize="medium", pad=2)
        panels[-1].locator_params(axis="x", nbins=12)
        panels[-1].set(xlabel=history.along)
        panels[0].figure.suptitle(KEY, y=1 - 0.1 / height, fontsize="small")
    return png.getvalue()


class _History:
    def __init__(self, spec: Spec, samples: Samples, stretches: Stretches | None) -> None:
        self.names, self.along = spec.input_names + spec.output_names, "row" if samples.t is None else "time (s)"
        gyros = dict(zip(spec.gyro_outputs, ("roll rate", "pitch rate", "yaw rate"), strict=False))
        self.titles = [*spec.input_names, *(gyros.get(entry.name) or logged_name(entry) for entry in spec.outputs)]
        self._t = np.arange(len(samples.x), dtype=float) if samples.t is None else end_to_end(samples.t)
        self._columns, self._stretches = [*samples.x.T, *samples.y.T], stretches
        self._gaps = sorted(find_gaps(self._t), key=lambda gap: gap[0] - gap[1])[:MOST_GAPS]
        self._rails = {name: rails for reading in samples.readings for name, rails in reading.rails.items()}

    def draw(self, panel: Any, column: int) -> None:
        values, starts = self._columns[column], np.arange(0, len(self._t), -(-len(self._t) // COLUMNS))
        extremes = np.column_stack([np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)])
        panel.plot(self._t[starts].repeat(2), extremes.ravel(), color=MODEL, linewidth=0.6)
        bands = [(self._stretches.excited if self._stretches else [], EXCITED, 1.0), (self._gaps, ALERT, 0.06)]
        for spans, colour, height in bands:
            bars = [(start, end - start) for start, end in spans]
            panel.broken_barh(bars, (0, height), color=colour, zorder=0, transform=panel.get_xaxis_transform())
        for rail in self._rails.get(self.names[column], ()):
            panel.axhline(rail, color=ALERT, linewidth=0.8)
        for edge in (self._stretches and self._stretches.window) or ():
            panel.axvline(edge, color="black", linestyle="--", linewidth=0.8)
