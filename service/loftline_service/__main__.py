"""The child of `launch`: settings come on standard input, and the URL goes to standard output."""

import os
import signal
import sys
import threading
from importlib import import_module

import msgspec

from loftline.errors import LoftlineError
from loftline_service.process import serve
from loftline_service.settings import Settings


def _take_stdin() -> int:
    """Move the parent's pipe aside. On Windows, loading SciPy's libraries waits for any read of stdin to end."""
    pipe = os.dup(sys.stdin.fileno())
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    return pipe


def _stop_with_parent(pipe: int) -> None:
    os.read(pipe, 1)  # returns once the parent has closed the pipe, or died
    signal.raise_signal(signal.SIGTERM)


def main() -> None:
    settings = msgspec.json.decode(sys.stdin.buffer.readline(), type=Settings)
    import_module("scipy.linalg")  # Numba would load it later, on a thread of its own
    watcher = threading.Thread(target=_stop_with_parent, args=[_take_stdin()], daemon=True)

    def announce(url: str) -> None:
        watcher.start()  # only now that the server's libraries are loaded
        print(url, flush=True)

    try:
        serve(settings, announce)
    except LoftlineError as error:
        print(error, flush=True)
        sys.exit(1)


if __name__ == "__main__":
    main()
