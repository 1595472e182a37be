import contextlib
import socket
import threading

import msgspec
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from loftline import wire
from loftline_client import connect
from loftline_client.address import Address
from loftline_client.channel import Channel
from loftline_service import limits
from tests.serving import SPEC, eventually, raw_stream, samples, step, threaded_server


def test_the_documented_frames(service, client, name):
    identity = client.create(name, SPEC).identity
    x, y, _ = samples(300)
    with raw_stream(service, name) as ask:
        welcome = ask({"type": "hello", "stream": "one"})
        assert (welcome["type"], welcome["identity"], welcome["accepted"]) == ("welcome", identity, 0)
        assert ask(step(x[:200], y[:200], seq=1, estimate="none"))["accepted"] == 200
        assert ask(step(x[100:], y[100:], seq=101, estimate="last"))["accepted"] == 300
        done = {"type": "progress", "accepted": 300, "stored": 300, "learnt": 300}
        eventually(lambda: ask({"type": "sync", "stored": 300, "learnt": 300}) == done)
        answer = ask(step(x[:40]))
    expected = client.evaluate(name, x[:40])
    assert answer["version"] == expected.version
    np.testing.assert_array_equal(np.frombuffer(answer["jacobian"], "<f8").reshape(40, 2, 2), expected.jacobian)
    assert client.status(name).samples == 300


def test_a_bad_frame_names_its_cause_and_leaves_the_connection_usable(service, client, name):
    client.create(name, SPEC)
    bad = [
        ("text", "binary"),
        (b"\xc1", "msgpack"),
        (b"\x81\xa1x" + b"\x91" * 100_000, "msgpack"),
        ({"type": "stop"}, "stop"),
        (step([0, 0], wait=True), "wait"),
        (step([0, 0, 0]), "a, u"),
        (step([]), "0 bytes"),
        (step([0, 0], [1]), "y, z"),
        (step([[0, 0], [0, np.nan]], [[0, 0], [0, 0]]), "row 1, column 1 (u)"),
        (step([0, 0], [np.inf, 0]), "row 0, column 0 (y)"),
        (step([0, 0], [0, 0], t=np.array(np.nan).tobytes()), "t is nan"),
        (step([0, 0], [0, 0], seq=0), "seq"),
        (step(np.zeros((wire.MAX_FRAME_ROWS + 1, 2))), "4,096"),
    ]
    with raw_stream(service, name) as ask:
        for count in (1, 3):  # the second time, sound frames of the same sizes have gone before
            for frame, cause in bad:
                problem = ask(frame)
                assert problem["type"] == "problem" and cause in problem["detail"]
            assert ask(step([0, 0], [0, 0]))["accepted"] == count
            assert ask(step([0, 0], [0, 0], t=np.array(1.0).tobytes()))["accepted"] == count + 1
        with pytest.raises(ConnectionClosed):
            ask(bytes(wire.MAX_FRAME_BYTES + 1))
    assert client.status(name).samples == 4


def test_later_rows_do_not_wait_for_refused_ones_that_then_prove_unsound(tmp_path, monkeypatch):
    x, y, t = samples(20)
    filtered = SPEC | {"conditioning": {"cutoff_hz": 10}}
    with threaded_server(tmp_path) as server, connect(server.url, "m", filtered), raw_stream(server.url, "m") as ask:
        with monkeypatch.context() as full:
            full.setattr(limits, "MAX_BACKLOG_BYTES", 0)
            assert ask(step(x[0], y[0], t=t[:1].tobytes(), seq=1))["refused"]["status"] == 429
        assert "in seconds" in ask(step(x, y, t=(1000 * t).tobytes(), seq=1))["detail"]
        reply = ask(step(x, y, t=t.tobytes(), seq=21))
        assert "refused" not in reply and reply["accepted"] == 40


def test_a_stream_to_no_model_is_refused_with_the_cause(service, name):
    with pytest.raises(InvalidStatus) as refused, raw_stream(service, name):
        pass
    assert refused.value.response.status_code == 404 and name.encode() in refused.value.response.body


def test_replies_to_frames_sent_together_keep_their_order(service, client, name):
    client.create(name, SPEC)
    frames = [step(np.full((40 if k % 7 == 0 else 1, 2), k / 100)) for k in range(100)]
    with raw_stream(service, name, max_queue=None) as ask:
        for frame in frames:
            ask.socket.send(msgspec.msgpack.encode(frame))
        assert [msgspec.msgpack.decode(ask.socket.recv())["x"] for _ in frames] == [frame["x"] for frame in frames]


def test_each_reply_comes_from_one_version_while_a_gain_flips(service, name):
    spec = {"inputs": {"u": {"range": [-1, 1], "control": True}}, "outputs": {"y": "u"}}
    u = np.random.default_rng(0).uniform(-1, 1, 1200)
    y = np.where(np.arange(1200) < 600, 2, -2) * u
    with connect(service, name, spec) as feeder, connect(service, name) as asker:

        def feed():
            for start in range(0, 1200, 10):
                feeder.send(u[start : start + 10], y[start : start + 10])
                feeder.keep_within(0)

        thread = threading.Thread(target=feed)
        thread.start()
        replies = []
        while thread.is_alive():
            replies.append(asker.step([[0.0], [1.0]]))
        replies.append(asker.step([[0.0], [1.0]]))
    slopes = {}
    for reply in replies:
        slope = reply.jacobian[0, 0, 0]
        assert reply.value[1, 0] - reply.value[0, 0] == pytest.approx(slope, abs=1e-12)
        assert slopes.setdefault(reply.version, slope) == slope
    assert list(slopes) == sorted(slopes)
    assert max(slopes.values()) > 1.8 and slope < -1.8


def test_a_client_that_stops_reading_is_not_read_and_holds_up_nobody(service, client, name):
    client.create(name, SPEC)
    deaf = Channel(Address(service, None, None), name, 60)
    deaf._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
    x, y, t = samples(500)
    frame = msgspec.msgpack.encode(step(np.tile(x, (8, 1))))
    with contextlib.closing(deaf), connect(service, name) as link:
        for _ in range(1000):  # 64 MB, whose replies would take 400 MB
            deaf.send(frame)
        for row in zip(x, y, t, strict=True):
            link.step(*row)
            deaf._write()
        link.flush()
        assert len(deaf._unwritten) > 500 * len(frame)
    assert client.status(name).learnt == 500
