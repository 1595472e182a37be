"""How routes are declared. A handler takes the bare request, and msgspec types say what it reads and answers."""

from collections.abc import Callable, Coroutine
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.routing import APIRoute
from starlette.requests import Request
from starlette.responses import Response

from loftline import wire

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
Rows = list[list[float] | float] | wire.Array  # many rows, or one bare row

MODEL = "/v1/models/{name}"
FILE = "application/octet-stream"


class BareRoute(APIRoute):
    """Skips FastAPI's dependency solver, which costs more than evaluating a model."""

    def get_route_handler(self) -> Handler:
        return self.endpoint


class Route(msgspec.Struct):
    method: str
    path: str
    handler: Handler
    reply: Any = None  # a msgspec type, or a media type
    body: Any = None
    query: type[msgspec.Struct] | None = None
    status: int = 200
    example: Any = None  # of the body
    free_query: str = ""  # the name, in the description, of numbers whose keys depend on the model


def install(app: FastAPI, routes: list[Route]) -> None:
    for route in routes:
        app.router.add_api_route(
            route.path,
            route.handler,
            methods=[route.method],
            status_code=route.status,
            operation_id=route.handler.__name__,
            response_class=Response,
            route_class_override=BareRoute,
        )
