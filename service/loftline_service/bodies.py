"""Reading a REST request's body within the limits, and replying in the format that the client wants."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from loftline import wire
from loftline_service import limits
from loftline_service.codec import JSON, MSGPACK, Codec
from loftline_service.problems import Refusal

T = TypeVar("T")

HELD_BYTES = "loftline.held_bytes"  # in a request's scope: a list of one count, its share of the budget
MSGPACK_TYPES = (wire.MSGPACK, "application/x-msgpack", "application/vnd.msgpack")
INLINE_BYTES = 2048  # a smaller body is quicker to deal with than to hand to a thread


@dataclass
class Budget:
    """Bytes of request bodies in memory. The guard takes each request's off when it ends."""

    used: int = 0


def body_codec(request: Request) -> Codec:
    """Whatever is not msgpack is JSON: `curl -d` calls its JSON a form."""
    return MSGPACK if request.headers.get("content-type", "").lower().startswith(MSGPACK_TYPES) else JSON


def respond(request: Request, content: object) -> Response:
    accept = request.headers.get("accept", "").lower()
    if "msgpack" in accept:
        codec = MSGPACK
    elif JSON.media_type in accept:
        codec = JSON
    else:
        codec = body_codec(request)
    return Response(codec.encode(content), media_type=codec.media_type)


async def body_chunks(request: Request, most: int) -> AsyncIterator[bytes]:
    declared, size, chunks = request.headers.get("content-length", ""), 0, request.stream()
    too_large = Refusal(413, f"the body is larger than the limit of {most:,} bytes")
    if declared.isdecimal() and float(declared) > most:
        raise too_large
    while True:
        try:
            async with asyncio.timeout(limits.BODY_IDLE_SECONDS):
                chunk = await anext(chunks, None)
        except (TimeoutError, ClientDisconnect) as error:
            raise Refusal(408, f"the body stopped before its end, or for {limits.BODY_IDLE_SECONDS:g} s") from error
        if chunk is None:
            return
        if (size := size + len(chunk)) > most:
            raise too_large
        yield chunk


async def read_body(request: Request, most: int = limits.MAX_BODY_BYTES) -> bytearray:
    budget, body, commas = request.app.state.budget, bytearray(), 0
    is_json = body_codec(request) is JSON
    async for chunk in body_chunks(request, most):
        body += chunk
        budget.used += len(chunk)
        request.scope[HELD_BYTES][0] += len(chunk)
        if budget.used > limits.MAX_BODY_BYTES_IN_FLIGHT and len(body) > INLINE_BYTES:
            raise Refusal(503, "too many large requests are under way; try again")
        if is_json and (commas := commas + chunk.count(b",")) > limits.MAX_BODY_NUMBERS:
            raise Refusal(413, f"the body holds more than the limit of {limits.MAX_BODY_NUMBERS:,} numbers")
    if body.startswith(BOM_UTF8):
        del body[: len(BOM_UTF8)]  # in place: `removeprefix` copies
    return body


async def by_size(body: bytearray, work: Callable[[], T]) -> T:
    """Do the work for a body: at once if it is small, else off the event loop."""
    return work() if len(body) <= INLINE_BYTES else await asyncio.to_thread(work)
