"""The child of `launch`: settings come on standard input, and the URL goes to standard output."""

import os
import signal
import sys
import threading

import msgspec

from loftline.errors import LoftlineError
from loftline_service.process import serve
from loftline_service.settings import Settings


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns once the parent has closed the pipe, or died
    signal.raise_signal(signal.SIGTERM)


def main() -> None:
    settings = msgspec.json.decode(sys.stdin.buffer.readline(), type=Settings)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        serve(settings, lambda url: print(url, flush=True))
    except LoftlineError as error:
        print(error, flush=True)
        sys.exit(1)


if __name__ == "__main__":
    main()
