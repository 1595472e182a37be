"""The websocket route, and a short cut through uvicorn for its commonest frame."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

import msgspec
from starlette.websockets import WebSocket, WebSocketDisconnect
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import BINARY, Frame

from loftline import wire
from loftline.errors import InputError
from loftline_service import metrics
from loftline_service.guard import MAY_WRITE
from loftline_service.problems import Refusal, as_problem, refusal_response
from loftline_service.routes.table import hosted_of, registry_of
from loftline_service.stream.conversation import Conversation

IDLE = "loftline.idle"  # in a connection's state: what answers a frame while the route is waiting for one
TIMED_EVERY = 16  # frames; a histogram costs too much to feed with all of them

_encode = msgspec.msgpack.Encoder().encode
_LATENCY = metrics.LATENCY.labels("stream")


async def stream(websocket: WebSocket) -> None:
    registry = registry_of(websocket)
    try:
        offered = websocket.scope["subprotocols"]
        if offered and wire.SUBPROTOCOL not in offered:
            raise Refusal(400, f"this server speaks the subprotocol {wire.SUBPROTOCOL}")
        if registry.streams >= registry.settings.max_streams:
            raise Refusal(503, f"the server has {registry.streams} streams open, which is its limit")
        conversation = Conversation(hosted_of(websocket), websocket.scope[MAY_WRITE])
    except (Refusal, InputError) as error:
        await websocket.send_denial_response(refusal_response(error))
        return
    registry.streams += 1
    try:
        with metrics.STREAMS.track_inprogress():
            await websocket.accept(wire.SUBPROTOCOL if offered else None)
            await _converse(websocket, conversation)
    except WebSocketDisconnect:
        pass
    finally:
        registry.streams -= 1
        conversation.close()


async def _converse(websocket: WebSocket, conversation: Conversation) -> None:
    state = websocket.scope["state"]
    while True:
        state[IDLE] = conversation.quick_reply
        try:
            message = await websocket.receive()
        finally:
            state[IDLE] = None
        if message["type"] == "websocket.disconnect":
            return
        if (data := message.get("bytes")) is None:
            reply: wire.Response = as_problem(Refusal(400, "a frame is binary msgpack, not text"))
        else:
            reply = await conversation.reply(data)
        await websocket.send_bytes(_encode(reply))
        await asyncio.sleep(0)  # a client with many frames queued takes turns with the others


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
                    connection.send_binary(_encode(reply))
                    if start is not None:
                        _LATENCY.observe(time.perf_counter() - start)
                    self.transport.write(b"".join(connection.data_to_send()))
                    return
        super().handle_events()
