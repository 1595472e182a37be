"""`loftline serve`."""

import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

MEBIBYTE = 1 << 20
_FLEET = "Sharding"


def serve(
    host: Annotated[str, Option(help="Beyond loopback, LOFTLINE_TOKEN must be set.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8750,
    data: Annotated[
        Path | None, Option(envvar="LOFTLINE_DATA", help="Where models are kept.", show_default="your data folder")
    ] = None,
    backend: Annotated[Literal["auto", "numba", "cuda"], Option(help="Where smoothing passes run.")] = "auto",
    workers: Annotated[int | None, Option(min=1, max=256, help="Learning threads.", show_default="2 to 8")] = None,
    tls_cert: Annotated[Path | None, Option(help="Serve HTTPS with this PEM certificate chain.")] = None,
    tls_key: Annotated[Path | None, Option(help="Its private key, if in another file.")] = None,
    max_models: Annotated[int | None, Option(min=1, show_default="1024")] = None,
    max_streams: Annotated[int | None, Option(min=1, max=2048, help="Open websockets.", show_default="512")] = None,
    max_model_mib: Annotated[int | None, Option(min=1, help="Memory of one model.", show_default="4096")] = None,
    max_total_mib: Annotated[int | None, Option(min=1, help="Of all.", show_default="3/4 of the machine's")] = None,
    log_level: Literal["debug", "info", "warning", "error"] = "info",
    shard: Annotated[
        str | None, Option(envvar="LOFTLINE_SHARD", help="This server's entry in --shards.", rich_help_panel=_FLEET)
    ] = None,
    shards: Annotated[
        str, Option(envvar="LOFTLINE_SHARDS", help="nginx's upstream servers: host:port,...", rich_help_panel=_FLEET)
    ] = "",
    previous_shards: Annotated[
        str, Option(envvar="LOFTLINE_PREVIOUS_SHARDS", help="The old list, while models move.", rich_help_panel=_FLEET)
    ] = "",
) -> None:
    """Run the service. Its tokens come from LOFTLINE_TOKEN and LOFTLINE_READ_TOKEN."""
    from loftline_service import process
    from loftline_service.settings import Settings

    chosen = {
        "data": data and str(data),
        "workers": workers,
        "max_models": max_models,
        "max_streams": max_streams,
        "max_model_bytes": max_model_mib and max_model_mib * MEBIBYTE,
        "max_total_bytes": max_total_mib and max_total_mib * MEBIBYTE,
    }
    settings = Settings(
        host=host,
        port=port,
        token=os.environ.get("LOFTLINE_TOKEN", "").strip() or None,
        read_token=os.environ.get("LOFTLINE_READ_TOKEN", "").strip() or None,
        tls_cert=str(tls_cert) if tls_cert else None,
        tls_key=str(tls_key) if tls_key else None,
        backend=backend,
        log_level=log_level,
        shard=shard,
        shards=tuple(shards.replace(",", " ").split()),
        previous_shards=tuple(previous_shards.replace(",", " ").split()),
        **{key: value for key, value in chosen.items() if value is not None},  # type: ignore[arg-type]
    )
    process.serve(settings)
