"""REST bodies, JSON or msgpack. Large arrays go a row at a time, so that no single call keeps the GIL from replies."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from loftline import wire
from loftline.arrays import Floats, as_rows
from loftline.errors import InputError
from loftline.spec.limits import MAX_INPUTS
from loftline_service import limits
from loftline_service.problems import Refusal

T = TypeVar("T")

HELD_BYTES = "loftline.held_bytes"
JSON = "application/json"
MSGPACK_TYPES = (wire.MSGPACK, "application/x-msgpack", "application/vnd.msgpack")
INLINE_BYTES = 2048  # a smaller body is quicker to deal with than to hand to a thread
MAX_ROW_BYTES = 128 * MAX_INPUTS  # room for full precision and deep indentation
CHUNK = 256  # rows converted in one call


@dataclass
class Budget:
    """Bytes of request bodies in memory. The guard takes each request's off when it ends."""

    used: int = 0


class Codec:
    def __init__(self, library: Any, media_type: str) -> None:
        self.media_type, self._library = media_type, library
        self.encode: Callable[[object], bytes] = library.Encoder(enc_hook=self._array).encode
        self._row = library.Decoder(float | list[float]).decode

    def decode(self, data: bytes | bytearray | msgspec.Raw, kind: type[T], label: str = "the body") -> T:
        try:
            result: T = self._library.decode(data, type=kind)
        except msgspec.ValidationError as error:
            raise InputError(f"{label}: {error}") from error
        except (ValueError, RecursionError) as error:
            hint = "; JSON cannot hold NaN or Infinity" if b"NaN" in bytes(data) or b"Infinity" in bytes(data) else ""
            raise Refusal(400, f"{label} is not valid {self.media_type}: {error}{hint}") from error
        return result

    def rows(self, raw: msgspec.Raw, label: str, names: Sequence[str]) -> tuple[Floats, bool]:
        """Checked rows, and whether they were written as one bare row."""
        first = bytes(memoryview(raw)[:1])
        is_list = first == b"[" if self.media_type == JSON else first[0] >> 4 == 9 or first in b"\xdc\xdd"
        if not is_list:
            return as_rows(self.decode(raw, float, label), label, names), True
        if first == b"\xdd":  # a msgpack array that gives its length in 32 bits
            require_rows(int.from_bytes(memoryview(raw)[1:5]))
        items = self.decode(raw, list[msgspec.Raw], label)
        require_rows(len(items))
        if not items:
            return np.empty((0, len(names))), False
        head = self._item(items[0], 0, label)
        array = np.empty((len(items), len(names)) if isinstance(head, list) else len(items))
        for start in range(0, len(items), CHUNK):
            chunk = [self._item(item, row, label) for row, item in enumerate(items[start : start + CHUNK], start)]
            for row, item in enumerate(chunk, start):
                if (len(item) if isinstance(item, list) else None) != (len(names) if array.ndim == 2 else None):
                    raise InputError(f"{label}, row {row}: each row needs {len(names)} columns ({', '.join(names)})")
            array[start : start + CHUNK] = chunk
        rows = as_rows(array, label, names)
        return rows, array.ndim == 1 and len(rows) == 1 and len(names) > 1

    def _item(self, item: msgspec.Raw, row: int, label: str) -> float | list[float]:
        if len(item) > MAX_ROW_BYTES:
            raise InputError(f"{label}, row {row}: it is {len(item):,} bytes long; send one row for each sample")
        try:
            result: float | list[float] = self._row(item)
        except ValueError as error:
            raise InputError(f"{label}, row {row}: {str(error).replace('at `$[', 'in column `[')}") from error
        return result

    def _array(self, array: Any) -> Any:
        if array.ndim == 0 or len(array) <= CHUNK:
            return array.tolist()
        return [msgspec.Raw(self._library.encode(row.tolist())) for row in array]


_JSON, _MSGPACK = Codec(msgspec.json, JSON), Codec(msgspec.msgpack, wire.MSGPACK)


def require_rows(rows: int) -> None:
    if rows > wire.MAX_BATCH_ROWS:
        raise Refusal(413, f"the batch has {rows:,} rows; the limit is {wire.MAX_BATCH_ROWS:,}")


def _header(request: Request, name: bytes) -> str:
    for key, value in request.scope["headers"]:
        if key == name:
            return str(value.decode("latin-1").lower())
    return ""


def body_codec(request: Request) -> Codec:
    """Whatever is not msgpack is JSON: `curl -d` calls its JSON a form."""
    return _MSGPACK if _header(request, b"content-type").startswith(MSGPACK_TYPES) else _JSON


def respond(request: Request, content: object, status: int = 200) -> Response:
    accept = _header(request, b"accept")
    codec = _MSGPACK if "msgpack" in accept else _JSON if JSON in accept else body_codec(request)
    return Response(codec.encode(content), status, media_type=codec.media_type)


async def body_chunks(request: Request, most: int) -> AsyncIterator[bytes]:
    declared, size, chunks = _header(request, b"content-length"), 0, request.stream()
    too_large = Refusal(413, f"the body is larger than the limit of {most:,} bytes")
    if declared.isdecimal() and float(declared) > most:
        raise too_large
    while True:
        try:
            async with asyncio.timeout(limits.BODY_IDLE_SECONDS):
                chunk = await anext(chunks, None)
        except (TimeoutError, ClientDisconnect) as error:
            raise Refusal(408, "the body stopped before its end") from error
        if chunk is None:
            return
        if (size := size + len(chunk)) > most:
            raise too_large
        yield chunk


async def read_body(request: Request, most: int = limits.MAX_BODY_BYTES) -> bytearray:
    budget, body, commas = request.app.state.budget, bytearray(), 0
    is_json = body_codec(request) is _JSON
    async for chunk in body_chunks(request, most):
        body += chunk
        budget.used += len(chunk)
        request.scope[HELD_BYTES][0] += len(chunk)
        if budget.used > limits.MAX_BODY_BYTES_IN_FLIGHT and len(body) > INLINE_BYTES:
            raise Refusal(503, "too many large requests are under way; try again")
        if is_json and (commas := commas + chunk.count(b",")) > limits.MAX_BODY_NUMBERS:
            raise Refusal(413, f"the body holds more than the limit of {limits.MAX_BODY_NUMBERS:,} numbers")
    return body.removeprefix(b"\xef\xbb\xbf") if body.startswith(b"\xef\xbb\xbf") else body


async def by_size(body: bytearray, work: Callable[[], T]) -> T:
    """Do the work for a body: at once if it is small, else off the event loop."""
    return work() if len(body) <= INLINE_BYTES else await asyncio.to_thread(work)
