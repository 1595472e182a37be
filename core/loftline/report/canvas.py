"""One chart as one small PNG. The page sets charts in as many columns as fit, so their text keeps its size."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from loftline.errors import needs_extra
from loftline.spec import Input, Output

with needs_extra("logs"):
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from PIL import Image

MODEL, DATA, ALERT, EXCITED = "#1764ab", "#7d8690", "#c4451c", "#dcefd9"
SIZE_IN, DOTS_AN_INCH, TEXT_POINTS = (3.3, 2.4), 180, 9.5
MARGINS = {"left": 0.235, "right": 0.96, "bottom": 0.2, "top": 0.9}  # fixed, since fitting them draws everything twice
COLOURS = 96  # a palette makes the file a third of the size
LONGEST_LABEL = 38  # characters that fit along an axis

_STYLE: Any = {
    "font.size": TEXT_POINTS,
    "text.parse_math": False,  # names are the user's text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-2, 4),
    "axes.formatter.offset_threshold": 5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3,
    "lines.markeredgewidth": 0,
    "legend.frameon": False,
}


class Chart(NamedTuple):
    caption: str
    png: bytes


@contextmanager
def canvas(png: io.BytesIO, rows: int = 1, size: tuple[float, float] = SIZE_IN, **layout: Any) -> Iterator[Any]:
    """Yields a panel, or a column of them, and then writes the picture."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the page's own text still shows a name in any script
        figure = Figure(size, DOTS_AN_INCH)
        panels = figure.subplots(rows, sharex=True, squeeze=False, gridspec_kw=MARGINS | layout)[:, 0]
        for panel in panels:
            panel.locator_params(nbins=4)
        yield panels if rows > 1 else panels[0]
        pixels = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    picture = Image.frombuffer("RGBA", pixels[1], pixels[0]).convert("RGB")
    picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE).save(png, "png")


def quantity(entry: Input | Output) -> str:
    return f"rate of {logged_name(entry)}" if isinstance(entry, Output) and entry.differentiate else entry.name


def logged_name(entry: Input | Output) -> str:
    """The column of a differentiated `q_dot` holds q."""
    return re.sub(r"(?<=.)_?dot$", "", entry.name) if isinstance(entry, Output) and entry.differentiate else entry.name


def label(entry: Input | Output) -> str:
    """With its unit. A differentiated output's may be that of the signal or of its rate, so it gets none."""
    differentiated = isinstance(entry, Output) and entry.differentiate
    return shortened(f"{entry.name} ({entry.unit})" if entry.unit and not differentiated else quantity(entry))


def shortened(text: str) -> str:
    half = LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"
