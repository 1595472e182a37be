"""A short cut through uvicorn for a stream's commonest frame."""

import time
from collections.abc import Callable
from typing import Any

import msgspec
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import BINARY, Frame

from loftline import wire
from loftline_service import metrics

IDLE = "loftline.idle"  # in a connection's state: what answers a frame while the route is waiting for one
TIMED_EVERY = 16  # frames; a histogram costs too much to feed with all of them

encode = msgspec.msgpack.Encoder().encode
_LATENCY = metrics.LATENCY.labels("stream")


class ShortCut(WebSocketsSansIOProtocol):
    """Answers a step where it is read, with no queue and no task switch, when nothing is ahead of it."""

    _count = 0

    def handle_events(self) -> None:
        connection, events = self.conn, self.conn.events
        if len(events) == 1 and type(frame := events[0]) is Frame and frame.opcode is BINARY and frame.fin:
            answer: Callable[[Any], wire.Response | None] | None = self.scope["state"].get(IDLE)
            if answer and self.queue.empty() and self.writable.is_set() and connection.close_sent is None:
                self._count += 1
                start = time.perf_counter() if self._count % TIMED_EVERY == 1 else None
                if (reply := answer(frame.data)) is not None:
                    events.clear()
                    connection.send_binary(encode(reply))
                    if start is not None:
                        _LATENCY.observe(time.perf_counter() - start)
                    self.transport.write(b"".join(connection.data_to_send()))
                    return
        super().handle_events()
