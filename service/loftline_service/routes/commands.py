"""Routes that command a model. Each acts after every sample accepted before it."""

from starlette.requests import Request
from starlette.responses import Response

from loftline import wire
from loftline_service.routes.lookups import hosted_of, registry_of
from loftline_service.routes.models import model_status
from loftline_service.routes.table import MODEL, Route
from loftline_service.storage.records import Command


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


CHECKPOINT = MODEL + "/checkpoints/{checkpoint}"
ROUTES = [
    Route("POST", MODEL + "/freeze", freeze, wire.Status),
    Route("POST", MODEL + "/resume", resume, wire.Status),
    Route("POST", MODEL + "/reset", reset, wire.Status),
    Route("PUT", CHECKPOINT, checkpoint, wire.Status),
    Route("POST", CHECKPOINT + "/rollback", rollback, wire.Status),
    Route("DELETE", CHECKPOINT, forget_checkpoint, wire.Status),
]
