"""The websocket route, and a short cut through uvicorn for its commonest frame."""

import asyncio
import time
from collections.abc import Callable

import msgspec
from starlette.websockets import WebSocket, WebSocketDisconnect
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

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
        return await websocket.send_denial_response(refusal_response(error))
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

    _first = False
    _count = 0

    def data_received(self, data: bytes) -> None:
        self._first = True
        super().data_received(data)

    def send_receive_event_to_app(self) -> None:
        first, self._first = self._first, False
        answer: Callable[[bytes], wire.Response | None] | None = self.scope["state"].get(IDLE)
        whole = len(self.frames) == 1 and self.curr_msg_data_type == "bytes"
        if (
            first
            and answer
            and whole
            and self.queue.empty()
            and self.writable.is_set()
            and self.conn.close_sent is None
        ):
            start = time.perf_counter()
            if (reply := answer(self.frames[0])) is not None:
                self.conn.send_binary(_encode(reply))
                self.transport.write(b"".join(self.conn.data_to_send()))
                self.frames = []
                self._count += 1
                if self._count % TIMED_EVERY == 1:
                    _LATENCY.observe(time.perf_counter() - start)
                return
        super().send_receive_event_to_app()
