"""The server under test, and what counts as a fault in it."""

import json
import random
import resource
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import httpx
import msgspec
import numpy as np
from websockets.sync.client import connect

from loftline import wire
from loftline_service.launch import ServiceProcess

HANG_SECONDS = 60
MIB = 1 << 20
MEMORY_CAP = 1024 * MIB  # that the server may allocate beyond what it has when ready


class Target:
    """Needs Linux, for the cap. `counts` tallies what the cases saw."""

    def __init__(self, parent=None, **settings):
        self._scratch, self._data = tempfile.TemporaryDirectory(), tempfile.TemporaryDirectory(dir=parent)
        self._settings, self.counts = settings, Counter()
        self._start()

    def _start(self):
        log = Path(self._scratch.name, "log")
        with log.open("w") as stderr:
            self.service = ServiceProcess(tempfile.mkdtemp(dir=self._data.name), stderr, **self._settings)
        self._log, self.pid = log.open(), self.service.process.pid
        resource.prlimit(self.pid, resource.RLIMIT_DATA, (self.memory("VmData") + MEMORY_CAP,) * 2)
        self.http = httpx.Client(base_url=self.service.url, trust_env=False, timeout=HANG_SECONDS)

    def _stop(self):
        self.http.close()
        self.service.kill()
        self._log.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop()
        self._scratch.cleanup()
        self._data.cleanup()

    def memory(self, field):
        """Bytes, as in /proc/PID/status."""
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))

    def ask(self, method, path, body=None, expect=None):
        """A request under /v1/models/. Anything but a success or a refusal with its cause is a fault."""
        headers = {} if isinstance(body, bytes) else {"Content-Type": wire.MSGPACK}
        content = body if body is None or isinstance(body, bytes) else encode(body)
        reply = self.http.request(method, f"/v1/models/{path}", content=content, headers=headers)
        sound = reply.status_code == expect if expect else reply.status_code < 500
        assert sound, f"{method} {path}: {reply.status_code} {reply.text[:300]}"
        assert reply.is_success or reply.json()["detail"]
        return reply

    def read(self, method, path, body=None):
        return msgspec.msgpack.decode(self.ask(method, path, body, 200).content)

    def stream(self, name):
        address = f"ws://127.0.0.1:{self.service.port}/v1/models/{name}/stream"
        return connect(address, subprotocols=[wire.SUBPROTOCOL], proxy=None, max_size=None, open_timeout=HANG_SECONDS)

    def require_finite(self, name, x):
        answer = self.read("POST", f"{name}/evaluate", {"x": x})
        for key in ("value", "jacobian", "coverage"):
            assert np.isfinite(answer[key]).all(), f"it serves a {key} that is not finite"
        assert (np.array(answer["jacobian_std"]) >= 0).all(), "it serves a jacobian_std that is NaN or negative"

    def require_loadable(self, name):
        """What the server saved, it must take back: a restart depends on it."""
        self.ask("PUT", f"{name}/file?replace=true", self.ask("GET", f"{name}/file", expect=200).content, 200)

    def errors(self):
        """What the server has logged as errors since the last call."""
        lines = [json.loads(line) if line[0] == "{" else {"level": "error", "event": line} for line in self._log]
        failures = (line for line in lines if line["level"] in ("error", "critical"))
        return [" ".join([line["event"], *line.get("traceback", "").splitlines()[-7:]]) for line in failures]

    def run(self, case, numbers):
        """Yield each fault's description. A case's number is its seed."""
        for number in numbers:
            story, faults = [], []
            try:
                case(self, random.Random(number), story.append)
            except Exception as error:
                faults.append(f"{type(error).__name__}: {error}")
            faults += self.errors()[:1]
            if faults:
                if (status := self.service.process.poll()) is not None:
                    faults.append(f"the server ended with status {status}")
                yield f"{case.__name__} {number} ({'; '.join(story)[:600]}): {' | '.join(faults)}"
                if status is not None or "Timeout" in faults[0]:
                    self._stop()
                    self._start()

    @contextmanager
    def name(self):
        """For a case's model, which is deleted afterwards."""
        try:
            yield "case"
        finally:
            self.ask("DELETE", "case")


def encode(content):
    return msgspec.msgpack.encode(content, enc_hook=lambda array: array.tolist())
