"""What the live page polls. Both routes work off the event loop, and send arrays as bytes, which cost no formatting."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import msgspec
import numpy as np
from starlette.requests import Request
from starlette.responses import Response

from loftline import wire
from loftline.arrays import Floats, as_rows
from loftline.errors import InputError
from loftline.publish import Version
from loftline.results import Event
from loftline_service.bodies import respond
from loftline_service.guard import MAY_WRITE
from loftline_service.live.unidentified import Unidentified, explain
from loftline_service.routes.table import MODEL, Route, hosted_of, options, registry_of
from loftline_service.storage.records import Commanded

MOST_NUMBERS = 1 << 14  # in one reply, since encoding holds the GIL; a longer history takes several
RESOLUTION = 40  # points along each axis of a slice: about ten pixels apart on the page
Packed = Annotated[bytes, msgspec.Meta(description="Little-endian float64; in JSON, base64")]


class LiveQuery(msgspec.Struct):
    flight: str = ""
    after: wire.Count = 0
    stamp: str = ""


class SliceQuery(msgspec.Struct):
    output: str
    first: str
    at: str
    second: str = ""
    derivative: str = ""
    window: str = ""


class Log(msgspec.Struct, frozen=True):
    """What has happened to a model, oldest first."""

    events: tuple[Event, ...]
    commands: tuple[Commanded, ...]
    checkpoints: tuple[Commanded, ...]  # the command that made each, where that is known
    gaps: tuple[tuple[float, float], ...]  # in this flight's time


class Live(msgspec.Struct, kw_only=True):
    """A model's status and history. Give `flight`, `after` and `stamp` back to get only what is new."""

    status: wire.Status
    clock: float  # s, from any origin: when the status was taken
    may_write: bool
    age: float | None  # s since the newest batch that was learnt from began to arrive
    position: list[float] | None
    derivatives: list[tuple[int, int]]  # (output, input)
    now: Packed  # the newest version at `position`: a point without its time and measurements
    time: float | None  # of `position`
    unidentified: list[Unidentified]  # of `derivatives`, at `position`
    stamp: str
    log: Log | None  # null while `stamp` is the one given
    flight: str
    after: int
    more: bool
    timed: bool  # if not, a point's time is its sample's number
    first_sample: int  # events from earlier samples belong to an earlier flight's clock
    capacity: int
    points: Packed  # rows of: time, measured outputs, predicted outputs, derivatives, deviations, identified


class Slice(msgspec.Struct):
    """Over a window of one or two inputs, in `resolution` even steps each; the first input varies fastest."""

    version: int
    resolution: int
    values: Packed
    coverage: Packed


def _packed(array: Floats) -> bytes:
    return array.astype("<f8", copy=False).tobytes()


async def live(request: Request) -> Response:
    """For the live page: the status, and recent measurements beside what was being served."""
    hosted, chosen = hosted_of(request), options(request, LiveQuery)
    status, clock, trace = registry_of(request).status(hosted), time.monotonic(), hosted.learner.trace

    def answer() -> Response:
        most = MOST_NUMBERS // trace.width
        flight, after, points = trace.read(chosen.flight, chosen.after, most)
        position, arrival, now, unidentified = trace.position, trace.learnt_arrival, b"", []
        model, bookmark = hosted.learner.model, hosted.learner.bookmark
        if position is not None:
            with suppress(InputError):
                version = model.version
                now = _packed(np.concatenate(trace.served(version, position[None]), axis=1))
                unidentified = explain(version, position, trace.recent_inputs(), trace.derivatives)
        log = Log(model.events, bookmark.commands, tuple(bookmark.checkpoints.values()), trace.gaps)
        stamp = f"{hash((flight, log)):x}"
        reply = Live(
            status=status,
            clock=clock,
            may_write=request.scope[MAY_WRITE],
            age=None if arrival is None else time.monotonic() - arrival,
            position=None if position is None else position.tolist(),
            derivatives=trace.derivatives,
            now=now,
            time=trace.time,
            unidentified=unidentified,
            stamp=stamp,
            log=None if stamp == chosen.stamp else log,
            flight=flight,
            after=after,
            more=len(points) == most,
            timed=trace.timed,
            first_sample=trace.first_sample,
            capacity=trace.capacity,
            points=_packed(points),
        )
        return respond(request, reply)

    return await asyncio.to_thread(answer)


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
    return Slice(version.number, RESOLUTION, _packed(values), _packed(version.coverage.at(rows)))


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


ROUTES = [
    Route("GET", MODEL + "/live", live, Live, query=LiveQuery),
    Route("GET", MODEL + "/slice", model_slice, Slice, query=SliceQuery),
]
