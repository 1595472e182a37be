"""The door: who may come in, and when. Plain ASGI, so that it costs a request a few microseconds."""

import asyncio
import hmac
import time
from contextlib import suppress

from starlette.types import ASGIApp, Receive, Scope, Send

from loftline import wire
from loftline.errors import InputError
from loftline_service import limits, metrics
from loftline_service.bodies import HELD_BYTES, Budget
from loftline_service.problems import Refusal, refusal_response
from loftline_service.settings import Settings, is_loopback

PRIVATE = ("/v1", "/metrics")  # the probes, the API's description and static pages hold no one's data
MAY_WRITE = "loftline.may_write"  # in a connection's scope

_LATENCY = metrics.LATENCY.labels("rest")


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, ready: asyncio.Event, budget: Budget) -> None:
        self._app, self._ready, self._budget = app, ready, budget
        self._token = (settings.token or "").encode()
        self._read_token = (settings.read_token or "").encode()
        self._known_host = b"localhost"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or not scope["path"].startswith(PRIVATE):
            return await self._app(scope, receive, send)
        start = time.perf_counter()
        try:
            headers = dict(scope["headers"])
            scope[MAY_WRITE] = self._check_token(headers, scope) if self._token else self._check_site(headers)
            if not self._ready.is_set() and scope["path"] != "/metrics":
                await self._await_ready()
        except (Refusal, InputError) as error:
            return await refusal_response(error)(scope, receive, send)
        held = scope[HELD_BYTES] = [0]
        try:
            await self._app(scope, receive, send)
        finally:
            self._budget.used -= held[0]
        if scope["type"] == "http":
            _LATENCY.observe(time.perf_counter() - start)

    def _check_token(self, headers: dict[bytes, bytes], scope: Scope) -> bool:
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        given = given.strip() if scheme.lower() == b"bearer" else b""
        if hmac.compare_digest(given, self._token):
            return True
        if not (given and hmac.compare_digest(given, self._read_token)):
            raise Refusal(401, "this server needs its token, in the header 'Authorization: Bearer <token>'")
        method, parts = scope.get("method", "GET"), scope["path"].split("/")
        evaluates = method == "POST" and parts[4:] == ["evaluate"]  # what follows /v1/models/{name}
        if method != "GET" and not evaluates:
            raise Refusal(403, wire.READ_ONLY)
        return False

    def _check_site(self, headers: dict[bytes, bytes]) -> bool:
        """With no token, the danger is a page from another site in the user's own browser."""
        host = headers.get(b"host", b"")
        if host != self._known_host:
            # A site can point its own name at 127.0.0.1, but the browser still sends that name.
            if not is_loopback(_host_name(host)):
                raise Refusal(403, "with no token, the Host header must be localhost or a loopback address")
            self._known_host = host
        origin = headers.get(b"origin")
        foreign = origin is not None and origin not in (b"http://" + host, b"https://" + host)
        if foreign or headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):
            raise Refusal(403, "with no token, requests from a page of another origin are refused")
        return True

    async def _await_ready(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._ready.wait(), limits.READY_SECONDS)
        if not self._ready.is_set():
            raise Refusal(503, wire.STARTING)


def _host_name(header: bytes) -> str:
    """Without its port, or the brackets of an IPv6 address."""
    host = header.decode("latin-1")
    name, colon, port = host.rpartition(":")
    return (name if colon and port.isdigit() else host).strip("[]")
