"""How one server is set up."""

import ipaddress
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field

import platformdirs

from loftline.errors import LoftlineError
from loftline.processes import usable_cores
from loftline.wire import TOKEN_PATTERN, TOKEN_RULE
from loftline_service.cgroups import memory_limits

MEMORY_SHARE = 0.75  # of the machine or container; the rest is for the interpreter, requests and replies
UNKNOWN_MEMORY = 8 << 30  # bytes, assumed where the system does not say
MAX_DEFAULT_WORKERS = 8  # more would mostly wait for the GIL


class StartError(LoftlineError):
    """The server cannot start as it is set up."""


def default_memory() -> int:
    total = UNKNOWN_MEMORY
    with suppress(AttributeError, ValueError):
        total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return int(MEMORY_SHARE * min([total, *memory_limits()]))


def default_workers() -> int:
    """A core is left for replies, but there are always two workers, so that one slow model holds up no other."""
    return min(max(usable_cores() - 1, 2), MAX_DEFAULT_WORKERS)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True, kw_only=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8750
    data: str = field(default_factory=lambda: platformdirs.user_data_dir("loftline"))
    token: str | None = field(default=None, repr=False)
    read_token: str | None = field(default=None, repr=False)
    tls_cert: str | None = None
    tls_key: str | None = None
    backend: str = "auto"
    workers: int = field(default_factory=default_workers)
    max_models: int = 1024
    max_streams: int = 512
    max_model_bytes: int = 4 << 30
    max_total_bytes: int = field(default_factory=default_memory)
    checkpoint_rows: int = 20_000  # about a second of learning to repeat after a crash
    shard: str | None = None
    shards: tuple[str, ...] = ()
    previous_shards: tuple[str, ...] = ()
    log_level: str = "info"

    def __post_init__(self) -> None:
        if not self.token and not is_loopback(self.host):
            raise StartError(f"serving on {self.host!r}, beyond loopback, needs a token: set LOFTLINE_TOKEN")
        if self.read_token and self.token in (None, "", self.read_token):
            raise StartError("LOFTLINE_READ_TOKEN needs LOFTLINE_TOKEN to be set too, and to differ from it")
        for variable, token in (("LOFTLINE_TOKEN", self.token), ("LOFTLINE_READ_TOKEN", self.read_token)):
            if not re.fullmatch(TOKEN_PATTERN, token or ""):
                raise StartError(f"{variable} must be {TOKEN_RULE}")
        if self.tls_key and not self.tls_cert:
            raise StartError("--tls-key needs --tls-cert")
        for path in (self.tls_cert, self.tls_key):
            if path and not os.access(path, os.R_OK):
                raise StartError(f"cannot read the TLS file {path}")
        if (self.shard or self.shards or self.previous_shards) and self.shard not in self.shards + self.previous_shards:
            raise StartError(f"--shard is {self.shard!r}; it must be one of --shards, spelt as in nginx's upstream")
        if self.shard and not self.shards:
            raise StartError("--shard needs --shards")
