"""What a client can raise. Bad input is always a ValueError, whichever end noticed it."""

import msgspec

from loftline.errors import InputError, LoftlineError

_CALLERS_FAULT = (400, 404, 409, 413, 422)


class ServiceError(LoftlineError):
    """The service refused, with this HTTP status."""

    def __init__(self, detail: str, status: int = 0) -> None:
        super().__init__(detail)
        self.status = status


class Rejected(ServiceError, InputError):
    """The service refused what was sent, and changed nothing."""


class Disconnected(LoftlineError, ConnectionError):
    """The service cannot be reached."""


class Backlog(LoftlineError):
    """The link's buffer is full, and these samples were not taken."""


class NoEstimate(LoftlineError, RuntimeError):
    """No reply has come yet."""


def refusal(status: int, detail: str) -> ServiceError:
    return (Rejected if status in _CALLERS_FAULT else ServiceError)(detail, status)


def unreachable(url: str, cause: Exception) -> Disconnected:
    return Disconnected(f"no answer from {url}: {cause}. Is `loftline serve` running?")


def http_refusal(status: int, body: bytes) -> ServiceError:
    try:
        return refusal(status, str(msgspec.json.decode(body)["detail"]))
    except (ValueError, TypeError, KeyError):  # a proxy's page, not a problem document
        return refusal(status, f"the server answered with HTTP status {status}")
