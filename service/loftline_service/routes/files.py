"""Routes that download and upload a model's file."""

import asyncio
from pathlib import Path

import msgspec
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.types import Receive, Scope, Send

from loftline import wire
from loftline_service.bodies import body_chunks
from loftline_service.problems import Refusal, disk_refusal
from loftline_service.routes.lookups import hosted_of, options, registry_of
from loftline_service.routes.models import model_status
from loftline_service.routes.table import FILE, MODEL, Route
from loftline_service.storage.saves import SUFFIX
from loftline_service.storage.store import save


class UploadQuery(msgspec.Struct):
    replace: bool = False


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


ROUTES = [
    Route("GET", MODEL + "/file", download, FILE),
    Route("PUT", MODEL + "/file", upload, wire.Status, body=FILE, query=UploadQuery),
]
