"""Bounds on the size and duration of a request's head, which anyone may send. uvicorn's fast parser has none."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from loftline_service import limits


class BoundedHeads(HttpToolsProtocol):
    _head_bytes = 0
    _head_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._head_done()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > limits.MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"the request line and headers exceed {limits.MAX_HEAD_BYTES:,} bytes")
        elif self._head_bytes and self._head_timer is None:
            self._expect_head()

    def on_headers_complete(self) -> None:
        self._head_done()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_done()
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_done()
        super().on_message_complete()

    def _expect_head(self) -> None:
        self._head_timer = self.loop.call_later(limits.BODY_IDLE_SECONDS, self.transport.close)

    def _head_done(self) -> None:
        if self._head_timer is not None:
            self._head_timer.cancel()
        self._head_bytes, self._head_timer = 0, None
