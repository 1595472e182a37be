"""The service's peer: a bare FastAPI echo on uvicorn, and clients for it."""

import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from fastapi import FastAPI, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse
from websockets.sync.client import connect

from loftline import wire
from loftline_client.address import Address
from loftline_client.channel import Channel

app = FastAPI()


@app.post("/echo")
async def echo_json(request: Request):
    return JSONResponse(await request.json())


@app.websocket("/v1/models/echo/stream")
async def echo_frames(websocket: WebSocket):
    await websocket.accept(wire.SUBPROTOCOL)
    with suppress(WebSocketDisconnect):
        while True:
            await websocket.send_bytes(await websocket.receive_bytes())


@contextmanager
def echo_server():
    """Yields its URL. It compresses frames only for a client that asks, as the default client does."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--port", str(port), "--log-level", "warning", "--app-dir", str(Path(__file__).parents[1])]
    with subprocess.Popen([sys.executable, "-m", "uvicorn", "benchmarks.echo:app", *options]) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


@contextmanager
def lean_client(url):
    """The link's own connection, with nothing on top."""
    with closing(Channel(Address(url, "", None), "echo", 10)) as channel:

        def round_trip(message):
            channel.send(message)
            while True:
                channel.wait(1)
                if replies := channel.receive():
                    return replies[0]

        yield round_trip


@contextmanager
def default_client(url):
    with connect(Address(url, "", None).stream("echo"), subprotocols=[wire.SUBPROTOCOL], proxy=None) as websocket:

        def round_trip(message):
            websocket.send(message)
            return websocket.recv()

        yield round_trip
