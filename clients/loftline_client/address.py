"""Where a service is, and how to prove who we are to it."""

import os
import re
import ssl
from functools import cached_property
from urllib.parse import urlsplit

from loftline.errors import InputError
from loftline.wire import TOKEN_PATTERN, TOKEN_RULE, check_name

_SECURE = {"http": False, "ws": False, "https": True, "wss": True}


class Address:
    def __init__(self, url: str, token: str | None, ca: str | os.PathLike[str] | None) -> None:
        try:
            parts = urlsplit(url)
            sound = parts.scheme in _SECURE and parts.hostname and parts.port != 0
        except ValueError:
            sound = False
        if not sound or parts.query or parts.fragment or "@" in parts.netloc:
            raise InputError("the service's URL must look like ws://127.0.0.1:8750, with no query and no password")
        self.secure, self._rest = _SECURE[parts.scheme], f"://{parts.netloc}{parts.path.rstrip('/')}"
        self.http = ("https" if self.secure else "http") + self._rest
        token = (os.environ.get("LOFTLINE_TOKEN", "") if token is None else token).strip()
        if not re.fullmatch(TOKEN_PATTERN, token):
            raise InputError(f"the token must be {TOKEN_RULE}")
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._ca = ca

    @cached_property
    def tls(self) -> ssl.SSLContext | None:
        try:
            return ssl.create_default_context(cafile=self._ca and os.fspath(self._ca)) if self.secure else None
        except OSError as error:
            raise InputError(f"ca must be a PEM file of certificates, and {self._ca} gave: {error.strerror}") from error

    def stream(self, name: str) -> str:
        return f"{'wss' if self.secure else 'ws'}{self._rest}{model_path(name)}/stream"


def model_path(name: str) -> str:
    return f"/v1/models/{check_name(name)}"
