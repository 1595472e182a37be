"""Limits on requests, frames, files, models and connections."""

import http.client
import io
import json
import resource
import select
import socket
import time
import zipfile
from contextlib import ExitStack, contextmanager, suppress

import msgspec
import numpy as np
from websockets.exceptions import ConnectionClosed, InvalidStatus

from benchmarks.fuzz.files import archive, members_of
from benchmarks.fuzz.target import HANG_SECONDS, MIB, encode
from benchmarks.limits.specs import TERABYTES, dense, names, spec
from loftline import wire
from loftline.model_file import HEADER, MAX_CHECKPOINTS
from loftline_service import limits
from loftline_service.settings import Settings

DEFAULTS = Settings()
ALL_MEMORY = 512 * MIB  # the setting under which `all_memory` runs


@contextmanager
def model(target, inputs=1, outputs=1):
    with target.name() as name:
        target.ask("PUT", name, spec(" + ".join(names(inputs)), inputs, outputs), 200)
        yield name


@contextmanager
def raw(target, head):
    """A connection on which these bytes have been sent."""
    with socket.create_connection(("127.0.0.1", target.service.port), HANG_SECONDS) as connection:
        connection.sendall(head)
        yield connection


def head(method, path, length):
    return f"{method} /v1/models/{path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()


def status(connection):
    with http.client.HTTPResponse(connection) as reply:
        reply.begin()
        return reply.status


def ask(stream, frame):
    stream.send(frame if isinstance(frame, bytes) else encode(frame))
    return msgspec.msgpack.decode(stream.recv(HANG_SECONDS))


def model_names(target):
    target.ask("PUT", "n" * 65, spec(), 422)
    target.ask("PUT", "n" * 64, spec(), 200)
    target.ask("DELETE", "n" * 64, expect=204)


def request_head(target):
    start = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nLong: "
    with raw(target, start.ljust(limits.MAX_HEAD_BYTES - 4, b"a") + b"\r\n\r\n") as connection:
        assert status(connection) == 200
    with raw(target, start.ljust(limits.MAX_HEAD_BYTES + 1, b"a")) as connection:
        assert status(connection) == 400


def body_bytes(target):
    with model(target) as name:
        target.ask("POST", f"{name}/evaluate", b'{"x": [0]}'.ljust(limits.MAX_BODY_BYTES), 200)
        with raw(target, head("POST", f"{name}/evaluate", limits.MAX_BODY_BYTES + 1)) as connection:
            assert status(connection) == 413


def batch_rows(target):
    with model(target) as name:
        for rows, expected in (wire.MAX_BATCH_ROWS + 1, 413), (wire.MAX_BATCH_ROWS, 200):
            x = np.random.default_rng(0).uniform(size=(rows, 1))
            target.ask("POST", f"{name}/samples", {"x": x, "y": x}, expected)


def numbers_in_json(target):
    with model(target, 64) as name:
        for rows, expected in (limits.MAX_BODY_NUMBERS // 64 + 1, 413), (limits.MAX_BODY_NUMBERS // 64, 200):
            target.ask("POST", f"{name}/evaluate", json.dumps({"x": [[0] * 64] * rows}).encode(), expected)
        target.ask("POST", f"{name}/evaluate", b'{"x":[' + b"0," * limits.MAX_BODY_NUMBERS + b"0]}", 413)


def numbers_in_msgpack(target):
    """A byte a number is the most that a body can hold."""
    with model(target, 64) as name:
        count = limits.MAX_BODY_BYTES - 100
        numbers = b"\xdd" + count.to_bytes(4) + bytes(count)
        target.ask("POST", f"{name}/evaluate", {"x": msgspec.Raw(numbers)}, 413)
        target.ask("POST", f"{name}/evaluate", {"x": [msgspec.Raw(numbers)]}, 422)


def reply_entries(target):
    with model(target, 16, 16) as name:
        most = limits.MAX_REPLY_DERIVATIVES // 16**2
        for rows, expected in (most + 1, 413), (most, 200):
            target.ask("POST", f"{name}/evaluate", {"x": np.zeros((rows, 16))}, expected)


def bodies_in_flight(target):
    with model(target) as name, ExitStack() as stack:
        size, path = limits.MAX_BODY_BYTES, f"{name}/evaluate"
        unfinished, count = head("POST", path, size) + bytes(size - 1), limits.MAX_BODY_BYTES_IN_FLIGHT // size
        senders = [stack.enter_context(raw(target, unfinished)) for _ in range(count)]
        deadline, large = time.monotonic() + HANG_SECONDS, b'{"x": [0]}'.ljust(MIB)
        while target.http.post(f"/v1/models/{path}", content=large).status_code != 503:
            if answered := select.select(senders, [], [], 0)[0]:  # its last bytes were read after this request's
                assert status(answered[0]) == 503
                break
            assert time.monotonic() < deadline
        target.ask("POST", path, {"x": [0]}, 200)


def frames(target):
    with model(target, 16, 16) as name, target.stream(name) as stream:
        for most, estimate in (wire.MAX_FRAME_ROWS, "last"), (wire.MAX_FRAME_DERIVATIVES // 16**2, "all"):
            step = {"type": "step", "estimate": estimate}
            assert ask(stream, step | {"x": bytes(8 * 16 * (most + 1))})["status"] == 413
            assert ask(stream, step | {"x": bytes(8 * 16 * most)})["type"] == "answer"
        assert ask(stream, b"\x91" * wire.MAX_FRAME_BYTES)["type"] == "problem"
        with suppress(ConnectionClosed):
            ask(stream, bytes(wire.MAX_FRAME_BYTES + 1))
            raise AssertionError("a frame past the limit was answered")


def model_files(target):
    with model(target) as name:
        sound, path = members_of(target.ask("GET", f"{name}/file").content), f"{name}/file?replace=true"
        np.lib.format.write_array_header_1_0(
            vast := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (1 << 40,)}
        )
        for members in (
            sound | {HEADER: json.dumps(json.loads(sound[HEADER]) | {"spec": TERABYTES})},
            sound | {next(key for key in sound if key != HEADER): vast.getvalue()},
        ):
            target.ask("PUT", path, archive(members), 422)
        target.ask("PUT", path, archive(sound | {"zeros.npy": bytes(16 * MIB)}, zipfile.ZIP_DEFLATED), 422)
        with raw(target, head("PUT", path, DEFAULTS.max_model_bytes + 1)) as connection:
            assert status(connection) == 413


def models(target):
    made = 0
    while (reply := target.ask("PUT", f"m{made}", spec())).is_success:
        made += 1
        assert made <= DEFAULTS.max_models
    assert reply.status_code == 409
    for number in range(made):
        target.ask("DELETE", f"m{number}", expect=204)


def all_memory(target):
    """Large models that learn all over their ranges, until there is no room for another."""
    x, before, made = np.random.default_rng(0).uniform(size=(1000, 4)), target.memory("VmRSS"), 0
    while (reply := target.ask("PUT", f"m{made}", dense(4, cells=8))).is_success:
        target.ask("POST", f"m{made}/samples?wait=true", {"x": x, "y": x[:, :1]}, 200)
        made += 1
    assert made and reply.status_code == 409 and "left" in reply.text
    assert target.memory("VmRSS") - before < ALL_MEMORY


def queue(target):
    """Rows come faster than they can be learnt."""
    with target.name() as name:
        target.ask("PUT", name, dense(5, cells=2), 200)
        x = np.random.default_rng(0).uniform(size=(wire.MAX_FRAME_ROWS, 5))
        step = {"type": "step", "x": x.tobytes(), "y": x[:, 0].tobytes(), "estimate": "last"}
        with target.stream(name) as stream:
            replies = (ask(stream, step) for _ in range(10 * limits.MAX_BACKLOG_BYTES // x.nbytes))
            assert next(reply["refused"]["status"] for reply in replies if "refused" in reply) == 429


def checkpoints(target):
    with model(target) as name:
        for number in range(MAX_CHECKPOINTS + 1):
            target.ask("PUT", f"{name}/checkpoints/{number}", expect=200 if number < MAX_CHECKPOINTS else 422)


def streams(target):
    with model(target) as name, ExitStack() as stack:
        first, *_ = [stack.enter_context(target.stream(name)) for _ in range(DEFAULTS.max_streams)]
        with suppress(InvalidStatus), target.stream(name):
            raise AssertionError("a stream past the limit was opened")
        assert ask(first, {"type": "step", "x": bytes(8)})["type"] == "answer"


def connections(target):
    """Silent ones fill the server, which then lets them go."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ExitStack() as stack:
        silent = [stack.enter_context(raw(target, b"")) for _ in range(limits.MAX_HTTP_CONNECTIONS)]
        with raw(target, head("GET", "none", 0)) as connection:
            assert status(connection) == 503
        assert all(connection.recv(1) == b"" for connection in silent)


QUICK = {
    "A model's name": model_names,
    "Request line and headers": request_head,
    "Bytes in a body": body_bytes,
    "Rows, reply entries and bytes of a frame": frames,
    "Files that claim terabytes, unpack, or are too long": model_files,
}
SLOW = {
    "Rows in a batch": batch_rows,
    "Numbers in JSON": numbers_in_json,
    "Numbers in msgpack": numbers_in_msgpack,
    "Jacobian entries in a reply": reply_entries,
    "Bodies in flight": bodies_in_flight,
    "Websockets": streams,
    "Connections, and 30 s for a head": connections,
    "Models": models,
    "Checkpoints": checkpoints,
    "A model's queue": queue,
}
