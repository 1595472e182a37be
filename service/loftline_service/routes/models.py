"""Routes that make, list, copy, command and delete models."""

import asyncio
import json
from pathlib import Path
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.types import Receive, Scope, Send

from loftline import wire
from loftline.errors import SpecError
from loftline.spec import Spec, read_spec
from loftline.spec.limits import MAX_FILE_BYTES
from loftline.spec.reader import unique_keys
from loftline_service import limits
from loftline_service.bodies import body_chunks, body_codec, read_body, respond
from loftline_service.codec import JSON, Codec
from loftline_service.problems import Refusal, disk_refusal
from loftline_service.routes.table import FILE, MODEL, Route, hosted_of, options, registry_of
from loftline_service.storage.records import Command
from loftline_service.storage.saves import SUFFIX
from loftline_service.storage.store import save


class UploadQuery(msgspec.Struct):
    replace: bool = False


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
    level: list[Any] = [document]
    for _ in range(limits.MAX_NESTING):
        groups = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for group in groups for item in group if isinstance(item, dict | list)]
    if level:
        raise SpecError(f"the spec is nested more than {limits.MAX_NESTING} deep")
    if codec is JSON:  # msgspec keeps the last of two equal keys, and says nothing
        try:
            json.loads(body, object_pairs_hook=unique_keys)
        except ValueError as error:
            raise SpecError(f"the spec: {error}") from error
    return read_spec(document)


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


async def _command(request: Request, kind: Command) -> Response:
    name = request.path_params.get("checkpoint")
    await hosted_of(request).command(kind, "" if name is None else wire.check_name(name, "checkpoint"))
    return await model_status(request)


async def freeze(request: Request) -> Response:
    """Stop learning, after every sample accepted so far."""
    return await _command(request, "freeze")


async def resume(request: Request) -> Response:
    """Learn again."""
    return await _command(request, "resume")


async def reset(request: Request) -> Response:
    """Forget what has been learnt."""
    return await _command(request, "reset")


async def checkpoint(request: Request) -> Response:
    """Keep the present state under a name."""
    name = wire.check_name(request.path_params["checkpoint"], "checkpoint")
    await registry_of(request).checkpoint(request.path_params["name"], name)
    return await model_status(request)


async def rollback(request: Request) -> Response:
    """Go back to a named state."""
    return await _command(request, "rollback")


async def forget_checkpoint(request: Request) -> Response:
    """Drop a named state."""
    return await _command(request, "forget_checkpoint")


class _SentOnce(FileResponse):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            await asyncio.to_thread(Path(self.path).unlink, missing_ok=True)


async def download(request: Request) -> Response:
    """The model's file, holding every sample accepted so far."""
    hosted, path = hosted_of(request), registry_of(request).store.scratch()
    await hosted.exclusively(lambda: save(hosted.learner.model, hosted.learner.bookmark, path))
    if hosted.gone is not None:
        path.unlink(missing_ok=True)
        raise hosted.gone
    return _SentOnce(path, media_type=FILE, filename=hosted.listed.name + SUFFIX)


async def upload(request: Request) -> Response:
    """Create a model from its file. It goes on learning."""
    registry, name = registry_of(request), request.path_params["name"]
    replace = options(request, UploadQuery).replace
    registry.require_vacancy(name, replace)
    path = registry.store.scratch()
    try:
        with path.open("wb") as file:
            async for chunk in body_chunks(request, registry.settings.max_model_bytes):
                await asyncio.to_thread(file.write, chunk)
        await registry.upload(name, path, replace)
    except OSError as error:
        raise disk_refusal(error) from error
    except ValueError as error:
        raise Refusal(422, str(error).replace(str(path), path.name).replace(path.name, "the upload")) from error
    finally:
        await asyncio.to_thread(path.unlink, missing_ok=True)
    return await model_status(request)


EXAMPLE = {
    "inputs": {"alpha": {"range": [0, 0.4]}, "de": {"range": [-0.4, 0.4], "control": True}},
    "outputs": {"Cm": "s(alpha) + de"},
}
CHECKPOINT = MODEL + "/checkpoints/{checkpoint}"
ROUTES = [
    Route("GET", "/v1/models", list_models, wire.Listing),
    Route("PUT", MODEL, create_model, wire.Status, body=dict[str, Any], example=EXAMPLE),
    Route("GET", MODEL, model_status, wire.Status),
    Route("DELETE", MODEL, delete_model, status=204),
    Route("GET", MODEL + "/spec", model_spec, dict[str, Any]),
    Route("POST", MODEL + "/freeze", freeze, wire.Status),
    Route("POST", MODEL + "/resume", resume, wire.Status),
    Route("POST", MODEL + "/reset", reset, wire.Status),
    Route("PUT", CHECKPOINT, checkpoint, wire.Status),
    Route("POST", CHECKPOINT + "/rollback", rollback, wire.Status),
    Route("DELETE", CHECKPOINT, forget_checkpoint, wire.Status),
    Route("GET", MODEL + "/file", download, FILE),
    Route("PUT", MODEL + "/file", upload, wire.Status, body=FILE, query=UploadQuery),
]
