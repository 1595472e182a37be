"""A real server in a child process, for the demo, tests and benchmarks."""

import os
import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, Self

import httpx
import msgspec

from loftline.processes import child_environment, module_command
from loftline_service.settings import Settings, StartError

LISTEN_SECONDS = 120.0  # for imports, which take a few seconds
START_SECONDS = 600.0  # room for a first compile on a slow, busy machine
STOP_SECONDS = 60.0  # to learn what was accepted and checkpoint it, after which the server is killed
POLL_SECONDS = 0.1  # each probe takes some milliseconds from the compiler

Progress = Callable[[str], object]  # is told each new reason that the server gives for not being ready


class ServiceProcess:
    """A server on loopback, ready when this returns. `settings` are fields of `Settings`. It ends with its parent."""

    def __init__(
        self,
        data: str | os.PathLike[str],
        stderr: IO[Any] | None = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> None:
        chosen = Settings(**{"port": 0, "log_level": "warning", "data": os.fspath(data), **settings})
        self.process = subprocess.Popen(
            module_command("loftline_service"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=child_environment(),
            bufsize=0,
        )
        assert self.process.stdin is not None
        try:
            self.process.stdin.write(msgspec.json.encode(chosen) + b"\n")
            self.url = self._first_line()
            if not self.url.startswith("http"):
                raise StartError(self.url or "the server stopped as it started; see its messages above")
            self.port = int(self.url.rpartition(":")[2])
            self._await_ready(progress)
        except BaseException:
            self.kill()
            raise

    def _first_line(self) -> str:
        """A pipe cannot be read with a timeout on Windows, so a thread reads it."""
        stdout, lines = self.process.stdout, queue.SimpleQueue[bytes]()
        assert stdout is not None
        reader = threading.Thread(target=lambda: lines.put(stdout.readline()), daemon=True)
        reader.start()
        try:
            return lines.get(timeout=LISTEN_SECONDS).decode(errors="replace").strip()
        except queue.Empty:
            self.process.kill()
            reader.join(STOP_SECONDS)
            raise StartError(f"the server was not listening after {LISTEN_SECONDS:g} s, and was stopped") from None

    def _await_ready(self, progress: Progress | None) -> None:
        deadline, told = time.monotonic() + START_SECONDS, None
        # The probe carries no token and goes to our own child, whose certificate may be for another name.
        with httpx.Client(trust_env=False, verify=False) as http:
            while self.process.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    if (reply := http.get(f"{self.url}/readyz")).is_success:
                        return
                    if progress is not None and (reason := reply.json()["detail"]) != told:
                        progress(told := reason)
                time.sleep(POLL_SECONDS)
        raise StartError("the server did not become ready; see its messages above")

    def stop(self) -> None:
        """Let it drain and checkpoint."""
        assert self.process.stdin is not None
        self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        with self.process:
            self.process.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


@contextmanager
def local_service(
    data: str | os.PathLike[str] | None = None, progress: Progress | None = None, **settings: Any
) -> Iterator[str]:
    """Yield the URL of a server on a free loopback port. With no `data`, its models go when it does."""
    with (
        tempfile.TemporaryDirectory(prefix="loftline-") as scratch,
        ServiceProcess(data or scratch, progress=progress, **settings) as service,
    ):
        yield service.url
