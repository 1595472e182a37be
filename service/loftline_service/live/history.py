"""The route that the live page polls for a model's status and history. It works off the event loop."""

import asyncio
import time
from contextlib import suppress

import msgspec
import numpy as np
from starlette.requests import Request
from starlette.responses import Response

from loftline import wire
from loftline.errors import InputError
from loftline.results import Event
from loftline_service.bodies import respond
from loftline_service.guard import MAY_WRITE
from loftline_service.live.packed import Packed, packed
from loftline_service.live.unidentified import Unidentified, explain
from loftline_service.routes.lookups import hosted_of, options, registry_of
from loftline_service.routes.table import MODEL, Route
from loftline_service.storage.records import Commanded

MOST_NUMBERS = 1 << 14  # in one reply, since encoding holds the GIL; a longer history takes several


class LiveQuery(msgspec.Struct):
    flight: str = ""
    after: wire.Count = 0
    stamp: str = ""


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
                now = packed(np.concatenate(trace.served(version, position[None]), axis=1))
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
            points=packed(points),
        )
        return respond(request, reply)

    return await asyncio.to_thread(answer)


ROUTES = [Route("GET", MODEL + "/live", live, Live, query=LiveQuery)]
