"""How routes are declared: handlers take the bare request, and their OpenAPI description comes from msgspec types."""

from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import msgspec
from fastapi import FastAPI
from fastapi.routing import APIRoute
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response

from loftline import wire
from loftline.errors import InputError
from loftline_service.codec import JSON
from loftline_service.hosting.hosted import Hosted
from loftline_service.hosting.registry import Registry
from loftline_service.problems import Document

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
Rows = list[list[float] | float] | wire.Array  # many rows, or one bare row
Query = TypeVar("Query", bound=msgspec.Struct)

MODEL = "/v1/models/{name}"
FILE = "application/octet-stream"
_REFERENCE = "#/components/schemas/{name}"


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
    generate = app.openapi

    def describe() -> dict[str, Any]:
        document = generate()
        components = document.setdefault("components", {})
        schemas = components.setdefault("schemas", {})
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for route in routes:
            document["paths"][route.path][route.method.lower()].update(_operation(route, schemas))
        return document

    app.openapi = describe  # type: ignore[method-assign]


def _operation(route: Route, schemas: dict[str, Any]) -> dict[str, Any]:
    def schema(kind: Any) -> dict[str, Any]:
        (described,), components = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
        schemas.update(components)
        return described

    def content(kind: Any) -> dict[str, Any]:
        if isinstance(kind, str):
            return {kind: {"schema": {"type": "string", "format": "binary"}}}
        return {media_type: {"schema": schema(kind)} for media_type in (JSON.media_type, wire.MSGPACK)}

    name = {"type": "string", "pattern": wire.NAME_PATTERN}
    in_path = [part[1:-1] for part in route.path.split("/") if part.startswith("{")]
    in_query = msgspec.structs.fields(route.query) if route.query else ()
    success = {"description": "Done"} | ({"content": content(route.reply)} if route.reply else {})
    problem = {"description": "Refused", "content": {wire.PROBLEM: {"schema": schema(Document)}}}
    operation: dict[str, Any] = {
        "parameters": [{"name": key, "in": "path", "required": True, "schema": name} for key in in_path]
        + [{"name": key.name, "in": "query", "required": key.required, "schema": schema(key.type)} for key in in_query],
        "responses": {str(route.status): success, "4XX": problem, "5XX": problem},
        "security": [{"token": []}, {}],
    }
    if route.free_query:
        free = {"name": route.free_query, "in": "query", "required": True, "style": "form", "explode": True}
        operation["parameters"].append(free | {"schema": schema(dict[str, float])})
    if route.body:
        operation["requestBody"] = {"required": True, "content": content(route.body)}
    if route.example:
        operation["requestBody"]["content"][JSON.media_type]["example"] = route.example
    return operation


def registry_of(connection: HTTPConnection) -> Registry:
    registry: Registry = connection.scope["app"].state.registry
    return registry


def hosted_of(connection: HTTPConnection) -> Hosted:
    return registry_of(connection).get(connection.scope["path_params"]["name"])


def options(request: Request, kind: type[Query]) -> Query:
    """The query string, converted. A misspelt key is an error: `?wiat=true` must not return early."""
    given, keys = {}, kind.__struct_fields__
    for key, text in request.query_params.multi_items():
        if key not in keys or key in given:
            fault = "twice" if key in given else "but it is no option"
            raise InputError(f"the query has {key!r:.80} {fault}; it takes {', '.join(keys)}")
        given[key] = text
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"the query: {error}; it takes {', '.join(keys)}") from error
