"""Running the application on uvicorn."""

import signal
import socket
import sys
from collections.abc import Callable

import uvicorn

from loftline import wire
from loftline_service import limits
from loftline_service.app import create_app
from loftline_service.heads import BoundedHeads
from loftline_service.hosting.registry import Registry
from loftline_service.logs import configure_logs, log
from loftline_service.settings import Settings, StartError
from loftline_service.stream.endpoint import ShortCut

SWITCH_SECONDS = 1e-4  # how long a worker may keep the GIL from a reply; Python's own 5 ms is many round trips
GRACE_SECONDS = 10  # for requests under way at SIGTERM
KEEP_ALIVE_SECONDS = 75  # above the 60 s for which proxies keep an idle connection


class Server(uvicorn.Server):
    def __init__(self, settings: Settings, on_listening: Callable[[str], None] | None = None) -> None:
        self.registry = Registry(settings)
        self._on_listening = on_listening
        config = uvicorn.Config(
            create_app(self.registry),
            host=settings.host,
            port=settings.port,
            http=BoundedHeads,
            ws=ShortCut,
            ws_max_size=wire.MAX_FRAME_BYTES,
            ws_per_message_deflate=False,
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=limits.MAX_HTTP_CONNECTIONS,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        host, port = self.servers[0].sockets[0].getsockname()[:2]
        url = f"{'https' if self.config.ssl else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
        log("listening", url=url, data=self.registry.settings.data)
        if self._on_listening is not None:
            self._on_listening(url)


def serve(settings: Settings, on_listening: Callable[[str], None] | None = None) -> None:
    """Run until SIGTERM or Ctrl-C, then store, learn and checkpoint everything accepted."""
    configure_logs(settings.log_level)
    _require_free_port(settings)
    server = Server(settings, on_listening)
    sys.setswitchinterval(SWITCH_SECONDS)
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
