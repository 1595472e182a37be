"""Refusals, and the HTTP status that each error stands for."""

import errno
from http import HTTPStatus

import msgspec
from starlette.responses import Response

from loftline import wire
from loftline.errors import InputError, LoftlineError
from loftline_service import metrics

MAX_DETAIL = 2000  # characters: errors quote what was sent
_RETRY = {"Retry-After": "1"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: _RETRY, 503: _RETRY, 507: _RETRY}


class Refusal(LoftlineError):
    """A request that was not carried out, for a reason other than its content."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


def disk_refusal(error: Exception) -> Refusal:
    full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "disk is full" in str(error)
    cause = "is full" if full else f"cannot be written, and may be full ({getattr(error, 'strerror', error)})"
    return Refusal(507, f"the server's disk {cause}; queries go on, and changes are refused until it has room")


def as_problem(error: Refusal | InputError) -> wire.Problem:
    """The message for a refusal, which is counted here."""
    status = error.status if isinstance(error, Refusal) else 422
    metrics.REFUSALS.labels(status).inc()
    return wire.Problem(status=status, detail=str(error)[:MAX_DETAIL].encode(errors="replace").decode())


class Document(msgspec.Struct):
    """An RFC 9457 problem document."""

    type: str
    title: str
    status: int
    detail: str


def refusal_response(error: Refusal | InputError) -> Response:
    problem = as_problem(error)
    document = Document("about:blank", HTTPStatus(problem.status).phrase, problem.status, problem.detail)
    return Response(msgspec.json.encode(document), problem.status, _HEADERS.get(problem.status), wire.PROBLEM)
