"""Running the application on uvicorn."""

import socket
from collections.abc import Callable

import uvicorn

from loftline import wire
from loftline_service import limits
from loftline_service.app import create_app
from loftline_service.heads import BoundedHeads
from loftline_service.hosting.registry import Registry
from loftline_service.logs import log
from loftline_service.settings import Settings
from loftline_service.stream.short_cut import ShortCut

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
        scheme = "https" if self.config.ssl else "http"
        url = f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
        log("listening", url=url, data=self.registry.settings.data)
        if self._on_listening is not None:
            self._on_listening(url)
