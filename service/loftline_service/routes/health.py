"""Routes for whoever runs the server."""

import asyncio

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import Request
from starlette.responses import Response

from loftline_service.bodies import respond
from loftline_service.metrics import exposition
from loftline_service.problems import Refusal
from loftline_service.routes.lookups import registry_of
from loftline_service.routes.table import Route


async def alive(request: Request) -> Response:
    """The process answers."""
    return respond(request, {"status": "alive"})


async def ready(request: Request) -> Response:
    """Kernels are compiled and stored models are loaded; 503 until then."""
    if not (registry := registry_of(request)).ready.is_set():
        raise Refusal(503, registry.compiling or "the server is starting")
    return respond(request, {"status": "ready"})


async def metrics(request: Request) -> Response:
    """Prometheus metrics."""
    return Response(await asyncio.to_thread(exposition, registry_of(request).listing()), media_type=CONTENT_TYPE_LATEST)


ROUTES = [
    Route("GET", "/healthz", alive, dict[str, str]),
    Route("GET", "/readyz", ready, dict[str, str]),
    Route("GET", "/metrics", metrics, "text/plain"),
]
