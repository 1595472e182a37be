"""The FastAPI application."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match
from starlette.types import ASGIApp

from loftline.errors import InputError
from loftline_service.bodies import Budget
from loftline_service.guard import Guard
from loftline_service.hosting.registry import Registry
from loftline_service.live import history, slices
from loftline_service.live.files import page_routes
from loftline_service.logs import log
from loftline_service.problems import Refusal, refusal_response
from loftline_service.routes import commands, files, health, models, queries, samples
from loftline_service.routes.openapi import describe
from loftline_service.routes.table import MODEL, install
from loftline_service.stream.endpoint import stream

METHODS = ("DELETE", "GET", "POST", "PUT")
# Routes are tried in order, so a control loop's come first.
ROUTES = [
    route for module in (queries, samples, models, commands, files, health, history, slices) for route in module.ROUTES
]


def create_app(registry: Registry) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        running = asyncio.create_task(registry.run())
        running.add_done_callback(_stop_if_failed)
        yield
        if not registry.ready.is_set():
            os._exit(0)  # nothing has been accepted, and a compile cannot be interrupted
        running.cancel()
        await registry.close()

    app = FastAPI(
        title="Loftline",
        version="1",
        summary="Online system identification. The websocket stream is described in docs/protocol.md.",
        lifespan=lifespan,
        docs_url=None,  # FastAPI's viewers come from the internet
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.registry, app.state.budget = registry, Budget()
    built_in = len(app.router.routes)
    install(app, ROUTES)
    describe(app, ROUTES)
    app.router.add_websocket_route(MODEL + "/stream", stream)
    app.router.routes += page_routes()
    # FastAPI's own routes, for the description, go last.
    app.router.routes[:] = app.router.routes[built_in:] + app.router.routes[:built_in]
    for kind in (Refusal, InputError, HTTPException, Exception):
        app.add_exception_handler(kind, _refuse)
    return Guard(app, registry.settings, registry.ready, app.state.budget)


def _stop_if_failed(running: "asyncio.Task[None]") -> None:
    if not running.cancelled():
        log("server failed", logging.CRITICAL, running.exception())
        os._exit(1)  # all that was acknowledged is on disk


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal | InputError):
        return refusal_response(error)
    if not isinstance(error, HTTPException):
        return refusal_response(Refusal(500, "the server failed; its log has the cause"))
    response = refusal_response(Refusal(error.status_code, f"{error.detail}; the routes are listed at /docs"))
    if error.status_code == 405:
        response.headers["Allow"] = ", ".join(method for method in METHODS if _is_routed(request, method))
    return response


def _is_routed(request: Request, method: str) -> bool:
    scope = {**request.scope, "method": method}
    return any(route.matches(scope)[0] is Match.FULL for route in request.app.router.routes)
