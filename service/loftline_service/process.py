"""What a process does to be a server."""

import gc
import signal
import socket
from collections.abc import Callable

from loftline_service.logs import configure_logs
from loftline_service.priority import put_first
from loftline_service.settings import Settings, StartError

START_GC_THRESHOLD = 100_000  # objects; imports make a great many, and little garbage


def serve(settings: Settings, on_listening: Callable[[str], None] | None = None) -> None:
    """Run until SIGTERM or Ctrl-C, then store, learn and checkpoint everything accepted."""
    configure_logs(settings.log_level)
    _require_free_port(settings)
    gc.set_threshold(START_GC_THRESHOLD)
    from loftline_service.server import Server  # the slow imports

    server = Server(settings, on_listening)
    put_first()
    # uvicorn raises a signal again once it has stopped, which would turn a clean stop into a failure.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    server.run()


def _require_free_port(settings: Settings) -> None:
    try:
        family, *_, address = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except OSError as error:
        raise StartError(f"cannot listen on {settings.host}, port {settings.port}: {error.strerror}") from error
