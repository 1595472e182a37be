"""The websocket route."""

import asyncio

from starlette.websockets import WebSocket, WebSocketDisconnect

from loftline import wire
from loftline.errors import InputError
from loftline_service import metrics
from loftline_service.guard import MAY_WRITE
from loftline_service.problems import Refusal, as_problem, refusal_response
from loftline_service.routes.lookups import hosted_of, registry_of
from loftline_service.stream.conversation import Conversation
from loftline_service.stream.short_cut import IDLE, encode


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
        await websocket.send_bytes(encode(reply))
        await asyncio.sleep(0)  # a client with many frames queued takes turns with the others
