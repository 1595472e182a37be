"""Routes that ask a model questions."""

import asyncio
from typing import Any
from urllib.parse import unquote

import msgspec
import numpy as np
from msgspec.structs import asdict
from starlette.requests import Request
from starlette.responses import Response

from loftline import wire
from loftline.arrays import Floats
from loftline.errors import InputError
from loftline_service import limits
from loftline_service.bodies import body_codec, by_size, read_body, respond
from loftline_service.hosting.hosted import Hosted
from loftline_service.problems import Refusal
from loftline_service.routes.lookups import hosted_of, options
from loftline_service.routes.table import MODEL, Route, Rows

INLINE_ROWS = 16  # fewer are quicker to evaluate than to hand to a thread
LISTED_FAULTS = 8  # in the refusal of a point


class EvaluateQuery(msgspec.Struct):
    assess: bool = True


class EventsQuery(msgspec.Struct):
    after: wire.Count = 0


class MapQuery(msgspec.Struct):
    first: str
    second: str
    resolution: int = 32


class FrontierQuery(msgspec.Struct):
    count: int = 10


class Points(msgspec.Struct, forbid_unknown_fields=True):
    """Rows in the spec's column order, or one bare row."""

    x: Rows


class _RawPoints(Points):
    x: msgspec.Raw  # type: ignore[assignment]


class Estimates(msgspec.Struct):
    """All from one version. The leading axis is that of `x`; in JSON, an infinite `jacobian_std` is null.

    Arrays are bytes if `x` was. `behind` is the seconds of flight that were accepted and are not in this version.
    """

    value: list[Any] | wire.Array
    jacobian: list[Any] | wire.Array
    version: int
    inside: list[bool] | bool | wire.Array
    behind: float
    jacobian_std: list[Any] | wire.Array = []
    identified: list[Any] | wire.Array = []
    coverage: list[float] | float | wire.Array = []
    unavailable: list[int] = []


def _estimates(hosted: Hosted, x: Floats, assess: bool) -> dict[str, Any]:
    behind, version = hosted.behind(), hosted.learner.model.version
    estimates = asdict(version.evaluate(x)) | {"behind": behind}
    return estimates | asdict(version.assess(x)) if assess else estimates


async def evaluate(request: Request) -> Response:
    """Values and Jacobians at rows of inputs, and how far they can be trusted unless `assess` is false."""
    hosted, codec, assess = hosted_of(request), body_codec(request), options(request, EvaluateQuery).assess
    body, spec = await read_body(request), hosted.spec

    def read() -> tuple[Floats, bool, bool]:
        raw = codec.decode(body, _RawPoints).x
        return *codec.rows(raw, "x", spec.input_names), codec.is_packed(raw)

    x, bare, packed = await by_size(body, read)
    if len(x) > (most := limits.MAX_REPLY_DERIVATIVES // (len(spec.inputs) * len(spec.outputs))):
        raise Refusal(413, f"x has {len(x):,} rows; for this model the limit is {most:,}")

    def answer() -> Response:
        found = _estimates(hosted, x[0] if bare else x, assess)
        if packed:
            found |= {key: wire.Array.of(part) for key, part in found.items() if key in wire.ANSWER_ARRAYS}
        return respond(request, found)

    return answer() if len(x) <= INLINE_ROWS else await asyncio.to_thread(answer)


async def jacobian(request: Request) -> Response:
    """One point, with every input given by name: `?alpha=0.1&de=0`."""
    hosted = hosted_of(request)
    spec, query = hosted.spec, request.scope["query_string"].decode("latin-1")
    x = np.array(_point(query, spec.input_names))
    names = {"inputs": spec.input_names, "outputs": spec.output_names}
    return respond(request, _estimates(hosted, x, assess=True) | names)


def _point(query: str, names: tuple[str, ...]) -> list[float]:
    # Split here, because the usual parser reads the plus in 1e+3, as MATLAB prints it, as a space.
    pairs = [pair.partition("=") for pair in query.split("&") if pair]
    if "%" in query:
        pairs = [(unquote(key), "=", unquote(text)) for key, _, text in pairs]
    given = {key: text for key, _, text in pairs}
    if len(pairs) == len(names) and all(name in given for name in names):
        return [_number(name, given[name]) for name in names]
    faults = [f"{key!r:.80} is no input" for key in given if key not in names]
    faults += [f"{name} is missing" for name in names if name not in given]
    cause = ", ".join(faults[:LISTED_FAULTS]) or "an input is given twice"
    raise InputError(f"{cause}; give each of {', '.join(names)} once")


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{name} is {text!r:.80}; it must be a number") from None


async def events(request: Request) -> Response:
    """The changes detected, oldest first, from after a given event number."""
    found, after = hosted_of(request).learner.model.events, options(request, EventsQuery).after
    return respond(request, wire.Events([event for event in found if event.number > after]))


async def coverage_map(request: Request) -> Response:
    """Where two inputs have been flown: `coverage[i][j]` is at `first[i]` and `second[j]`."""
    view, chosen = hosted_of(request).learner.model.version.coverage, options(request, MapQuery)
    return await asyncio.to_thread(lambda: respond(request, view.map(**asdict(chosen))._asdict()))


async def frontier(request: Request) -> Response:
    """Poorly covered points `x`, each next to a `flown` one: where to excite next."""
    hosted, chosen = hosted_of(request), options(request, FrontierQuery)
    view, names = hosted.learner.model.version.coverage, {"inputs": hosted.spec.input_names}
    return await asyncio.to_thread(lambda: respond(request, view.frontier(chosen.count)._asdict() | names))


ROUTES = [
    Route("GET", MODEL + "/jacobian", jacobian, Estimates, free_query="inputs"),
    Route(
        "POST", MODEL + "/evaluate", evaluate, Estimates, body=Points, query=EvaluateQuery, example={"x": [[0.1, 0]]}
    ),
    Route("GET", MODEL + "/events", events, wire.Events, query=EventsQuery),
    Route("GET", MODEL + "/coverage", coverage_map, dict[str, Any], query=MapQuery),
    Route("GET", MODEL + "/frontier", frontier, dict[str, Any], query=FrontierQuery),
]
