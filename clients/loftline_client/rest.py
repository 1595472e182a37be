"""The REST calls."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
import msgspec
import numpy as np
from numpy.typing import ArrayLike

from loftline import wire
from loftline.arrays import as_floats
from loftline.results import Assessment, Estimate, Event
from loftline.spec import Spec, SpecSource, read_spec
from loftline_client.address import Address, model_path
from loftline_client.errors import http_refusal, unreachable

T = TypeVar("T")
Table = dict[str, Any]
CONNECT_SECONDS = 10.0  # far below a call's own timeout, so that a wrong address fails soon


class Client:
    """`token` defaults to LOFTLINE_TOKEN. `ca` is a PEM file of the authorities to trust, in place of the system's."""

    def __init__(
        self, url: str, token: str | None = None, timeout: float = 300.0, ca: str | os.PathLike[str] | None = None
    ) -> None:
        address = Address(url, token, ca)
        self._http = httpx.Client(
            base_url=address.http,
            headers={"Accept": wire.MSGPACK, "Content-Type": wire.MSGPACK, **address.headers},
            timeout=httpx.Timeout(timeout, connect=CONNECT_SECONDS),
            verify=address.tls or False,  # false only for plain HTTP, where it saves loading the authorities
            trust_env=False,  # the stream goes by no proxy either
        )

    def create(self, name: str, spec: SpecSource) -> wire.Status:
        """Create a model, unless it is there with the same spec."""
        return self._call("PUT", model_path(name), wire.Status, read_spec(spec).to_mapping())

    def models(self) -> list[wire.Status]:
        return self.listing().models

    def listing(self) -> wire.Listing:
        """The `models`, and the cause for each `damaged` one that could not be loaded."""
        return self._call("GET", "/v1/models", wire.Listing)

    def status(self, name: str) -> wire.Status:
        return self._call("GET", model_path(name), wire.Status)

    def spec(self, name: str) -> Spec:
        return read_spec(self._call("GET", f"{model_path(name)}/spec", Table))

    def delete(self, name: str) -> None:
        with self._request("DELETE", model_path(name)):
            pass

    def learn(
        self,
        name: str,
        x: ArrayLike,
        y: ArrayLike,
        t: ArrayLike | None = None,
        *,
        stream: str = "",
        seq: int | None = None,
        wait: bool = False,
    ) -> wire.Receipt:
        """Store rows. `seq` numbers the first, which makes a retry safe. `wait` returns once they are learnt."""
        arrays = {"x": _packed(x, "x"), "y": _packed(y, "y"), "t": None if t is None else _packed(t, "t")}
        body = arrays | {"stream": stream, "seq": None if seq is None else int(seq)}
        return self._call("POST", f"{model_path(name)}/samples", wire.Receipt, body, wait=wait)

    def evaluate(self, name: str, x: ArrayLike) -> Estimate:
        reply = self._call("POST", f"{model_path(name)}/evaluate", wire.Estimates, {"x": _packed(x, "x")}, assess=False)
        return Estimate(reply.value.unpack(), reply.jacobian.unpack(), reply.version, reply.inside.unpack(np.bool_)[()])

    def assess(self, name: str, x: ArrayLike) -> Assessment:
        reply = self._call("POST", f"{model_path(name)}/evaluate", wire.Assessed, {"x": _packed(x, "x")})
        std, identified = reply.jacobian_std.unpack(), reply.identified.unpack(np.bool_)
        return Assessment(std, identified, reply.coverage.unpack()[()], reply.unavailable)

    def events(self, name: str, after: int = 0) -> list[Event]:
        return self._call("GET", f"{model_path(name)}/events", wire.Events, after=after).events

    def coverage(self, name: str, first: str, second: str, resolution: int = 32) -> dict[str, np.ndarray]:
        """`coverage[i, j]` is at `first[i]` and `second[j]`."""
        return self._arrays(f"{model_path(name)}/coverage", first=first, second=second, resolution=resolution)

    def frontier(self, name: str, count: int = 10) -> dict[str, np.ndarray]:
        """Poorly covered points `x`, their `coverage`, and the `flown` point that each is next to."""
        return self._arrays(f"{model_path(name)}/frontier", count=count)

    def freeze(self, name: str) -> wire.Status:
        return self._call("POST", f"{model_path(name)}/freeze", wire.Status)

    def resume(self, name: str) -> wire.Status:
        return self._call("POST", f"{model_path(name)}/resume", wire.Status)

    def reset(self, name: str) -> wire.Status:
        return self._call("POST", f"{model_path(name)}/reset", wire.Status)

    def checkpoint(self, name: str, checkpoint: str) -> wire.Status:
        return self._call("PUT", _checkpoint_path(name, checkpoint), wire.Status)

    def rollback(self, name: str, checkpoint: str) -> wire.Status:
        return self._call("POST", f"{_checkpoint_path(name, checkpoint)}/rollback", wire.Status)

    def forget_checkpoint(self, name: str, checkpoint: str) -> wire.Status:
        return self._call("DELETE", _checkpoint_path(name, checkpoint), wire.Status)

    def upload(self, name: str, path: str | os.PathLike[str], replace: bool = False) -> wire.Status:
        """Create a model from its file. It goes on learning."""
        options = {"params": {"replace": replace}, "headers": {"Content-Type": "application/octet-stream"}}
        with (
            open(path, "rb") as file,
            self._request("PUT", f"{model_path(name)}/file", content=file, **options) as reply,
        ):
            return msgspec.msgpack.decode(reply.read(), type=wire.Status)

    def download(self, name: str, path: str | os.PathLike[str]) -> None:
        """Save a model with every sample accepted so far. The file appears whole or not at all."""
        partial = Path(f"{os.fspath(path)}.{uuid.uuid4().hex[:8]}.part")
        try:
            with self._request("GET", f"{model_path(name)}/file") as reply, partial.open("wb") as file:
                file.writelines(reply.iter_bytes())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _arrays(self, path: str, **query: Any) -> dict[str, np.ndarray]:
        return {key: np.array(value) for key, value in self._call("GET", path, Table, **query).items()}

    def _call(self, method: str, path: str, kind: type[T], body: object = None, **query: Any) -> T:
        content = None if body is None else msgspec.msgpack.encode(body)
        with self._request(method, path, content=content, params=query) as reply:
            return msgspec.msgpack.decode(reply.read(), type=kind)

    @contextmanager
    def _request(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as reply:
                if not reply.is_success:
                    raise http_refusal(reply.status_code, reply.read())
                yield reply
        except httpx.TransportError as error:
            raise unreachable(str(self._http.base_url), error) from error


def _packed(values: ArrayLike, label: str) -> wire.Array:
    return wire.Array.of(as_floats(values, label))


def _checkpoint_path(name: str, checkpoint: str) -> str:
    return f"{model_path(name)}/checkpoints/{wire.check_name(checkpoint, 'checkpoint')}"
