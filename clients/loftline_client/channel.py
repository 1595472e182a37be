"""One websocket connection that never blocks once it is open.

It drives the `websockets` protocol engine on the caller's own thread. That library's ready-made client passes each
message through a second thread, which costs as much as the rest of a round trip.
"""

import selectors
import socket
import ssl
from contextlib import suppress

from websockets.client import ClientProtocol
from websockets.exceptions import WebSocketException
from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Response
from websockets.protocol import State
from websockets.typing import Subprotocol
from websockets.uri import parse_uri

from loftline import wire
from loftline_client.address import Address
from loftline_client.errors import http_refusal

READ_BYTES = 1 << 16  # above a TLS record, so that none is left half read where a selector cannot see it
WRITE_POLL_SECONDS = 0.001  # while bytes wait to be written: the selector watches only for reading
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Channel:
    """Every failure is an OSError, except the service's refusal of the handshake."""

    def __init__(self, address: Address, name: str, timeout: float) -> None:
        uri = parse_uri(address.stream(name))
        self._engine = ClientProtocol(uri, subprotocols=[Subprotocol(wire.SUBPROTOCOL)], max_size=wire.MAX_FRAME_BYTES)
        self._unwritten, self._fragments = bytearray(), b""
        self._socket = socket.create_connection((uri.host, uri.port), timeout)
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if address.tls is not None:
                self._socket = address.tls.wrap_socket(self._socket, server_hostname=uri.host)
            self._shake_hands(address.headers)
        except BaseException:
            self._socket.close()
            raise
        self._socket.setblocking(False)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._socket, selectors.EVENT_READ)

    def _shake_hands(self, headers: dict[str, str]) -> None:
        request = self._engine.connect()
        request.headers.update(headers)
        self._engine.send_request(request)
        self._socket.sendall(b"".join(self._engine.data_to_send()))
        while self._engine.handshake_exc is None and self._engine.state is State.CONNECTING:
            if data := self._socket.recv(READ_BYTES):
                self._engine.receive_data(data)
            else:
                self._engine.receive_eof()
                break
        for event in self._engine.events_received():
            if isinstance(event, Response) and event.status_code != 101:
                raise http_refusal(event.status_code, bytes(event.body))
        if self._engine.state is not State.OPEN:
            raise ConnectionError(f"the websocket handshake failed: {self._engine.handshake_exc}")

    def send(self, message: bytes) -> None:
        try:
            self._engine.send_binary(message)
        except WebSocketException as error:
            raise ConnectionError("the service closed the connection") from error
        self._write()

    def receive(self) -> list[bytes]:
        """The messages that have arrived, if any."""
        if self._unwritten:
            self._write()
        if self._engine.state is not State.OPEN:
            raise ConnectionError(f"the service closed the connection ({self._engine.close_rcvd})")
        try:
            data = self._socket.recv(READ_BYTES)
        except _WOULD_BLOCK:
            return []
        if not data:
            raise ConnectionError("the service closed the connection")
        self._engine.receive_data(data)
        messages = []
        for frame in self._engine.events_received():
            assert isinstance(frame, Frame)
            if frame.opcode is Opcode.BINARY or frame.opcode is Opcode.CONT:
                self._fragments += frame.data
                if frame.fin:
                    messages.append(self._fragments)
                    self._fragments = b""
            else:
                self._write()  # the engine's answer to a ping or a close
        return messages

    def wait(self, seconds: float) -> None:
        """Sleep until there may be something to do. Another thread may close the channel meanwhile."""
        try:  # noqa: SIM105 (a context manager is a noticeable part of a round trip)
            self._selector.select(WRITE_POLL_SECONDS if self._unwritten else seconds)
        except (OSError, ValueError):
            pass

    def close(self) -> None:
        with suppress(OSError, WebSocketException):
            self._engine.send_close(CloseCode.NORMAL_CLOSURE)
            self._write()
        self._selector.close()
        self._socket.close()

    def _write(self) -> None:
        for data in self._engine.data_to_send():
            self._unwritten += data
        try:
            while self._unwritten:
                del self._unwritten[: self._socket.send(self._unwritten)]
        except _WOULD_BLOCK:
            pass
