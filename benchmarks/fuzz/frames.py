"""Conversations on the stream, and REST bodies: sound ones with absurd numbers, and broken ones."""

import json

import msgspec
import numpy as np

from benchmarks.fuzz.mutations import FINITE, FLOATS, spoil_bytes, spoil_document
from benchmarks.fuzz.plants import SPECS, flight
from benchmarks.fuzz.target import HANG_SECONDS, encode
from loftline import wire

MESSAGES = 40  # in a case


def frames(target, rng, tell):
    """Each frame gets one reply, a refused one changes nothing, and the connection lives on."""
    with target.name() as name:
        spec = _create(target, rng, name, tell)
        with target.stream(name) as socket:
            for rows in _batches(rng, spec, tell):
                step = {"type": "step", "estimate": rng.choice(["all", "last", "none"])}
                step |= {key: values.tobytes() for key, values in rows.items()}
                others = [
                    step | {"seq": 1},
                    {"type": "hello", "stream": "s", "events": 0},
                    {"type": "sync", "stored": 0},
                ]
                frame = rng.choice([step] * 8 + others)
                sent = rng.choices(
                    [encode(frame), encode(spoil_document(rng, frame)), spoil_bytes(rng, encode(frame)), "text"],
                    [10, 5, 4, 1],
                )[0]
                before = target.read("GET", name)["samples"]
                socket.send(sent)
                reply = msgspec.msgpack.decode(socket.recv(HANG_SECONDS), type=wire.Response)
                if isinstance(reply, wire.Problem):
                    assert 400 <= reply.status < 500 and reply.detail, reply
                    assert target.read("GET", name)["samples"] == before, "a refused frame changed the model"
                target.counts["accepted"] += not isinstance(reply, wire.Problem)
        _require_sound(target, name, spec)


def bodies(target, rng, tell):
    with target.name() as name:
        spec, accepted = _create(target, rng, name, tell), 0
        for rows in _batches(rng, spec, tell):
            route = "samples"
            body = {key: values.tolist() for key, values in rows.items()} | {"stream": "s", "seq": None}
            if rng.random() < 0.3:
                route, body = "evaluate", {"x": body["x"]}
            spoilt = spoil_document(rng, body)
            text = json.dumps(spoilt, default=list).encode()
            reply = target.ask(
                "POST", f"{name}/{route}", rng.choice([body, body, spoilt, text, spoil_bytes(rng, text)])
            )
            target.counts["accepted"] += reply.is_success
            if reply.is_success and route == "samples":
                codec = msgspec.msgpack if reply.headers["Content-Type"] == wire.MSGPACK else msgspec.json
                accepted += codec.decode(reply.content)["accepted"]
        assert target.read("GET", name)["samples"] == accepted
        _require_sound(target, name, spec)


def _create(target, rng, name, tell):
    tell(f"spec {(kind := rng.randrange(len(SPECS)))}")
    target.ask("PUT", name, SPECS[kind], 200)
    return target.read("GET", f"{name}/spec")


def _batches(rng, spec, tell):
    first, wild = 0, rng.choice([0.03, 0.3])
    for _ in range(MESSAGES):
        rows = flight(spec, first, rng.choice([0, 1, 1, 5, 50]), 200)
        if rng.random() < wild and (values := rows[key := rng.choice("xyt")].reshape(-1)).size:
            at, value = rng.randrange(values.size), rng.choice(rng.choice([FINITE, FLOATS]))
            values[at : at + rng.choice([1, 1, 1000])] = value
            tell(f"{key} {value} near row {first}")
        first += len(rows["t"])
        yield rows


def _require_sound(target, name, spec):
    target.require_loadable(name)
    target.require_finite(name, np.ascontiguousarray(flight(spec, 0, 5, 0)["x"]))
