"""A small plant, and real servers on a thread of the test's own process, where faults can be planted."""

import threading
import time
from contextlib import contextmanager

import msgspec
import numpy as np
from websockets.sync.client import connect

from loftline import wire
from loftline_client import Client
from loftline_service.server import Server
from loftline_service.settings import Settings

SPEC = {
    "inputs": {"a": {"range": [-1, 1], "cells": 2}, "u": {"range": [-1, 1], "control": True}},
    "outputs": {"y": "s(a) + u", "z": "a + u"},
}
PATIENCE = 60.0  # seconds: only a hang takes this long


def samples(count, seed=0, gain=2.0, start=0.0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (count, 2))
    y = np.c_[x[:, 0] ** 2 + gain * x[:, 1], x[:, 0] - x[:, 1]] + 0.01 * rng.normal(size=(count, 2))
    return x, y, start + 0.01 * np.arange(count)


def gain(client):
    """What the model "m" has learnt of the gain in `samples`."""
    return client.evaluate("m", [0.3, 0.2]).jacobian[0, 1]


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


@contextmanager
def threaded_server(data, **settings):
    """Yields the server, with its `url` and `port` set."""
    urls = []
    server = Server(Settings(**{"data": str(data), "port": 0, **settings}), urls.append)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    while not (urls and server.registry.ready.is_set()):
        assert thread.is_alive()
        time.sleep(0.005)
    server.url, server.port = urls[0], int(urls[0].rpartition(":")[2])
    try:
        yield server
    finally:
        server.should_exit = True
        thread.join(PATIENCE)


@contextmanager
def serving(data):
    """Yields a client of a server, which saves its models as it stops."""
    with threaded_server(data) as server, Client(server.url) as client:
        yield client


@contextmanager
def raw_stream(url, name, **options):
    """A client written from docs/protocol.md alone: plain maps, over another websocket library."""
    address = f"ws{url.removeprefix('http')}/v1/models/{name}/stream"
    with connect(address, subprotocols=[wire.SUBPROTOCOL], proxy=None, **options) as socket:

        def ask(frame):
            socket.send(msgspec.msgpack.encode(frame) if isinstance(frame, dict) else frame)
            return msgspec.msgpack.decode(socket.recv(PATIENCE))

        ask.socket = socket
        yield ask


def step(x, y=None, **fields):
    blocks = {"x": x} if y is None else {"x": x, "y": y}
    return {"type": "step", **{key: np.array(value, "<f8").tobytes() for key, value in blocks.items()}, **fields}
