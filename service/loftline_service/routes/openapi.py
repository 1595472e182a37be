"""The OpenAPI description of the routes, from their msgspec types."""

from typing import Any

import msgspec
from fastapi import FastAPI

from loftline import wire
from loftline_service.codec import JSON
from loftline_service.problems import Document
from loftline_service.routes.table import Route

Table = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"


def describe(app: FastAPI, routes: list[Route]) -> None:
    """Add what FastAPI cannot see in a handler that takes the bare request."""
    generate = app.openapi

    def completed() -> Table:
        document = generate()
        components = document.setdefault("components", {})
        schemas = components.setdefault("schemas", {})
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for route in routes:
            document["paths"][route.path][route.method.lower()].update(_operation(route, schemas))
        return document

    app.openapi = completed  # type: ignore[method-assign]


def _operation(route: Route, schemas: Table) -> Table:
    success = {"description": "Done"} | ({"content": _content(route.reply, schemas)} if route.reply else {})
    problem = {"description": "Refused", "content": {wire.PROBLEM: {"schema": _schema(Document, schemas)}}}
    operation: Table = {
        "parameters": _parameters(route, schemas),
        "responses": {str(route.status): success, "4XX": problem, "5XX": problem},
        "security": [{"token": []}, {}],
    }
    if route.body:
        operation["requestBody"] = {"required": True, "content": _content(route.body, schemas)}
    if route.example:
        operation["requestBody"]["content"][JSON.media_type]["example"] = route.example
    return operation


def _parameters(route: Route, schemas: Table) -> list[Table]:
    name = {"type": "string", "pattern": wire.NAME_PATTERN}
    in_path = [part[1:-1] for part in route.path.split("/") if part.startswith("{")]
    parameters: list[Table] = [{"name": key, "in": "path", "required": True, "schema": name} for key in in_path]
    for field in msgspec.structs.fields(route.query) if route.query else ():
        schema = _schema(field.type, schemas)
        parameters.append({"name": field.name, "in": "query", "required": field.required, "schema": schema})
    if route.free_query:
        free = {"name": route.free_query, "in": "query", "required": True, "style": "form", "explode": True}
        parameters.append(free | {"schema": _schema(dict[str, float], schemas)})
    return parameters


def _content(kind: Any, schemas: Table) -> Table:
    if isinstance(kind, str):
        return {kind: {"schema": {"type": "string", "format": "binary"}}}
    return {media_type: {"schema": _schema(kind, schemas)} for media_type in (JSON.media_type, wire.MSGPACK)}


def _schema(kind: Any, schemas: Table) -> Table:
    """The types that it refers to are added to `schemas`."""
    (described,), components = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
    schemas.update(components)
    return described
