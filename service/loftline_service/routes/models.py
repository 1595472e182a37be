"""Routes that make, list, describe and delete models."""

import asyncio
import json
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from loftline import wire
from loftline.errors import SpecError
from loftline.spec import Spec, read_spec
from loftline.spec.limits import MAX_FILE_BYTES
from loftline.spec.reader import unique_keys
from loftline_service import limits
from loftline_service.bodies import body_codec, read_body, respond
from loftline_service.codec import JSON, Codec
from loftline_service.routes.lookups import hosted_of, registry_of
from loftline_service.routes.table import MODEL, Route


async def list_models(request: Request) -> Response:
    """The models on this server, by name."""
    return respond(request, registry_of(request).listing())


async def create_model(request: Request) -> Response:
    """Create a model from a spec. The same spec again changes nothing; another is 409."""
    name = wire.check_name(request.path_params["name"])
    spec = await asyncio.to_thread(_spec, body_codec(request), await read_body(request, MAX_FILE_BYTES))
    await registry_of(request).create(name, spec)
    return await model_status(request)


def _spec(codec: Codec, body: bytearray) -> Spec:
    document = codec.decode(body, dict[str, Any], "the spec")
    _require_shallow(document)
    if codec is JSON:  # msgspec keeps the last of two equal keys, and says nothing
        try:
            json.loads(body, object_pairs_hook=unique_keys)
        except ValueError as error:
            raise SpecError(f"the spec: {error}") from error
    return read_spec(document)


def _require_shallow(document: dict[str, Any]) -> None:
    level: list[Any] = [document]
    for _ in range(limits.MAX_NESTING):
        groups = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for group in groups for item in group if isinstance(item, dict | list)]
    if level:
        raise SpecError(f"the spec is nested more than {limits.MAX_NESTING} deep")


async def model_status(request: Request) -> Response:
    """A model's columns, counts and newest version."""
    return respond(request, registry_of(request).status(hosted_of(request)))


async def model_spec(request: Request) -> Response:
    """The spec, with every default filled in."""
    return respond(request, hosted_of(request).spec.to_mapping())


async def delete_model(request: Request) -> Response:
    """Delete a model and all that is stored for it."""
    await registry_of(request).delete(request.path_params["name"])
    return Response(status_code=204)


EXAMPLE = {
    "inputs": {"alpha": {"range": [0, 0.4]}, "de": {"range": [-0.4, 0.4], "control": True}},
    "outputs": {"Cm": "s(alpha) + de"},
}
ROUTES = [
    Route("GET", "/v1/models", list_models, wire.Listing),
    Route("PUT", MODEL, create_model, wire.Status, body=dict[str, Any], example=EXAMPLE),
    Route("GET", MODEL, model_status, wire.Status),
    Route("DELETE", MODEL, delete_model, status=204),
    Route("GET", MODEL + "/spec", model_spec, dict[str, Any]),
]
