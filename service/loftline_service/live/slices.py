"""The route that evaluates a model over a grid of one or two inputs, for the live page to draw."""

import asyncio
from collections.abc import Sequence

import msgspec
import numpy as np
from starlette.requests import Request
from starlette.responses import Response

from loftline.arrays import Floats, as_rows
from loftline.errors import InputError
from loftline.publish import Version
from loftline_service.bodies import respond
from loftline_service.live.packed import Packed, packed
from loftline_service.routes.lookups import hosted_of, options
from loftline_service.routes.table import MODEL, Route

RESOLUTION = 40  # points along each axis of a slice: about ten pixels apart on the page


class SliceQuery(msgspec.Struct):
    output: str
    first: str
    at: str
    second: str = ""
    derivative: str = ""
    window: str = ""


class Slice(msgspec.Struct):
    """Over a window of one or two inputs, in `resolution` even steps each; the first input varies fastest."""

    version: int
    resolution: int
    values: Packed
    coverage: Packed


async def model_slice(request: Request) -> Response:
    """An output, or its `derivative` by an input, over one or two inputs. `at` is every input, comma-separated.

    `window` is the low and high end of `first`, and then of `second`; it defaults to their ranges.
    """
    version, chosen = hosted_of(request).learner.model.version, options(request, SliceQuery)
    return await asyncio.to_thread(lambda: respond(request, _slice(version, chosen)))


def _slice(version: Version, chosen: SliceQuery) -> Slice:
    spec = version.layout.spec
    output = _index(chosen.output, spec.output_names, "output")
    names = (chosen.second, chosen.first) if chosen.second else (chosen.first,)
    axes = [_index(name, spec.input_names, "input") for name in names]
    if len(set(axes)) < len(axes):
        raise InputError(f"a slice needs two different inputs, not {chosen.first!r} twice")
    rows = _numbers(chosen.at, "at", spec.input_names).repeat(RESOLUTION ** len(axes), axis=0)
    window = np.array([(spec.inputs[k].low, spec.inputs[k].high) for k in axes])
    if chosen.window:
        ends = [f"{end} {name}" for name in reversed(names) for end in ("low", "high")]
        window = _numbers(chosen.window, "window", ends).reshape(-1, 2)[::-1]
    steps = (np.linspace(low, high, RESOLUTION) for low, high in window)
    rows[:, axes] = np.stack(np.meshgrid(*steps, indexing="ij"), -1).reshape(-1, len(axes))
    estimate = version.evaluate(rows)
    values = estimate.value[:, output]
    if chosen.derivative:
        values = estimate.jacobian[:, output, _index(chosen.derivative, spec.input_names, "input")]
    return Slice(version.number, RESOLUTION, packed(values), packed(version.coverage.at(rows)))


def _numbers(text: str, label: str, names: Sequence[str]) -> Floats:
    try:
        numbers = [[float(part) for part in text.split(",")]]
    except ValueError as error:
        raise InputError(f"{label} must be numbers with commas between them, not {text!r:.80}") from error
    return as_rows(numbers, label, names)


def _index(name: str, names: tuple[str, ...], kind: str) -> int:
    if name not in names:
        raise InputError(f"there is no {kind} {name!r:.80}; the {kind}s are {', '.join(names)}")
    return names.index(name)


ROUTES = [Route("GET", MODEL + "/slice", model_slice, Slice, query=SliceQuery)]
