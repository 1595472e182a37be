"""What the live page polls. Both routes work off the event loop, and send arrays as bytes, which cost no formatting."""

import asyncio
import time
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
from loftline_service.bodies import respond
from loftline_service.guard import MAY_WRITE
from loftline_service.routes.table import MODEL, Route, hosted_of, options, registry_of

MOST_NUMBERS = 1 << 14  # in one reply, since encoding holds the GIL; a longer history takes several
RESOLUTION = 40  # points along each axis of a slice: about ten pixels apart on the page
Packed = Annotated[bytes, msgspec.Meta(description="Little-endian float64; in JSON, base64")]


class LiveQuery(msgspec.Struct):
    flight: str = ""
    after: wire.Count = 0


class SliceQuery(msgspec.Struct):
    output: str
    first: str
    at: str
    second: str = ""
    derivative: str = ""


class Live(msgspec.Struct, kw_only=True):
    """A model's status and history. Give `flight` and `after` back to get only newer points."""

    status: wire.Status
    clock: float  # s, from any origin: when the status was taken
    may_write: bool
    age: float | None  # s since the newest batch that was learnt from began to arrive
    position: list[float] | None
    derivatives: list[tuple[int, int]]  # (output, input)
    now: Packed  # the newest version at `position`: a point without its time and measurements
    flight: str
    after: int
    more: bool
    timed: bool  # if not, a point's time is its sample's number
    first_sample: int  # events from earlier samples belong to an earlier flight's clock
    capacity: int
    points: Packed  # rows of: time, measured outputs, predicted outputs, derivatives, deviations, identified


class Slice(msgspec.Struct):
    """Over the ranges of two inputs, in `resolution` even steps each; the first input varies fastest."""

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
        position, arrival, now = trace.position, trace.learnt_arrival, b""
        if position is not None:
            with suppress(InputError):
                now = _packed(np.concatenate(trace.served(hosted.learner.model.version, position[None]), axis=1))
        reply = Live(
            status=status,
            clock=clock,
            may_write=request.scope[MAY_WRITE],
            age=None if arrival is None else time.monotonic() - arrival,
            position=None if position is None else position.tolist(),
            derivatives=trace.derivatives,
            now=now,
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
    """An output, or its `derivative` by an input, over one or two inputs. `at` is every input, comma-separated."""
    version, chosen = hosted_of(request).learner.model.version, options(request, SliceQuery)
    return await asyncio.to_thread(lambda: respond(request, _slice(version, chosen)))


def _slice(version: Version, chosen: SliceQuery) -> Slice:
    spec = version.layout.spec
    output = _index(chosen.output, spec.output_names, "output")
    names = (chosen.second, chosen.first) if chosen.second else (chosen.first,)
    axes = [_index(name, spec.input_names, "input") for name in names]
    if len(set(axes)) < len(axes):
        raise InputError(f"a slice needs two different inputs, not {chosen.first!r} twice")
    try:
        at = [[float(text) for text in chosen.at.split(",")]]
    except ValueError as error:
        raise InputError(f"at must be numbers with commas between them, not {chosen.at!r:.80}") from error
    rows = as_rows(at, "at", spec.input_names).repeat(RESOLUTION ** len(axes), axis=0)
    steps = (np.linspace(spec.inputs[k].low, spec.inputs[k].high, RESOLUTION) for k in axes)
    rows[:, axes] = np.stack(np.meshgrid(*steps, indexing="ij"), -1).reshape(-1, len(axes))
    estimate = version.evaluate(rows)
    values = estimate.value[:, output]
    if chosen.derivative:
        values = estimate.jacobian[:, output, _index(chosen.derivative, spec.input_names, "input")]
    return Slice(version.number, RESOLUTION, _packed(values), _packed(version.coverage.at(rows)))


def _index(name: str, names: tuple[str, ...], kind: str) -> int:
    if name not in names:
        raise InputError(f"there is no {kind} {name!r:.80}; the {kind}s are {', '.join(names)}")
    return names.index(name)


ROUTES = [
    Route("GET", MODEL + "/live", live, Live, query=LiveQuery),
    Route("GET", MODEL + "/slice", model_slice, Slice, query=SliceQuery),
]
