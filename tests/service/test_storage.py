import os
import shutil
import sqlite3
import threading
from contextlib import closing

import numpy as np
import pytest

import loftline
from benchmarks import kills
from loftline_client import Client, Rejected, ServiceError, connect
from loftline_service import limits
from loftline_service.hosting import effort
from loftline_service.settings import StartError
from tests.serving import PATIENCE, SPEC, eventually, gain, raw_stream, samples, serving, step, threaded_server

POINTS = samples(20, seed=9)[0]


@pytest.fixture
def server(tmp_path):
    with threaded_server(tmp_path / "live") as server:
        yield server


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        client.create("m", SPEC)
        yield client


def test_nothing_acknowledged_is_lost_or_doubled_by_kill_9():
    assert kills.run(kills=2, seed=0).samples > 0  # it raises at a loss or a repeat


def test_commands_and_numbers_are_replayed_from_the_log(client, tmp_path):
    client.learn("m", *samples(300), stream="s", seq=1)
    client.checkpoint("m", "early")
    client.reset("m")
    with pytest.raises(Rejected):
        client.rollback("m", "never")
    client.rollback("m", "early")
    client.learn("m", *samples(100, 1, start=3))
    client.freeze("m")
    client.learn("m", *samples(100, 2, gain=-5, start=4), wait=True)
    shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    with threaded_server(tmp_path / "crashed") as again, Client(again.url) as restored:
        status = restored.status("m")
        assert (status.samples, status.frozen, status.checkpoints) == (500, True, ("early",))
        np.testing.assert_allclose(restored.evaluate("m", POINTS).value, client.evaluate("m", POINTS).value)
        assert restored.learn("m", *samples(300), stream="s", seq=1).duplicates == 300


def test_a_restart_after_thinned_learning_rebuilds_what_was_served(server, client, tmp_path, monkeypatch):
    def served(client):
        estimate, std = client.evaluate("m", POINTS), client.assess("m", POINTS).jacobian_std
        arrays = [array.tolist() for array in (estimate.value, estimate.jacobian, std)]
        return arrays, client.events("m"), client.status("m").version

    monkeypatch.setattr(effort, "LATE_SECONDS", 1e-6)
    with server.registry.get("m").learner.model._turn:  # holds up the worker
        client.learn("m", *samples(100))
        client.learn("m", *samples(900, 1, start=1))
        x, y, t = samples(300, 2, gain=-2, start=10)
        with raw_stream(server.url, "m") as ask:
            assert ask(step(x, y, t=t.tobytes()))["type"] == "answer"
        eventually(lambda: client.status("m").stored == 1300)
    eventually(lambda: client.status("m").learnt == 1300)
    assert client.status("m").effort == effort.LEAST_EFFORT
    assert client.events("m")[0].control == "u"  # the fault is followed however thin the rest is
    assert gain(client) == pytest.approx(-2, rel=0.03)
    with serving(shutil.copytree(tmp_path / "live", tmp_path / "crashed")) as restored:
        assert served(restored) == served(client)
    client.learn("m", *samples(10, 3, gain=-2, start=13), wait=True)
    assert client.status("m").effort == 1


def test_a_damaged_checkpoint_is_set_aside_and_the_one_before_is_used(tmp_path):
    def files():
        return sorted(tmp_path.glob("models/*/*.loftline"))

    with threaded_server(tmp_path, checkpoint_rows=100) as server, Client(server.url) as client:
        client.create("m", SPEC)
        for round_ in (1, 2):
            client.learn("m", *samples(100, round_, start=round_))
            eventually(lambda round_=round_: len(files()) == round_)
        client.learn("m", *samples(50, 3, start=3), wait=True)
        expected = client.evaluate("m", POINTS).value
    assert [int(path.stem) for path in files()] == [2, 3]
    with closing(sqlite3.connect(tmp_path / "loftline.db")) as database:
        assert database.execute("SELECT position FROM log").fetchall() == [(3,)]
    data = bytearray(files()[-1].read_bytes())
    data[len(data) // 2 :: 97] = bytes(len(data[len(data) // 2 :: 97]))
    files()[-1].write_bytes(data)
    with threaded_server(tmp_path) as server, Client(server.url) as client:
        assert client.status("m").samples == 250
        np.testing.assert_allclose(client.evaluate("m", POINTS).value, expected)
    assert [path.read_bytes() for path in tmp_path.glob("models/*/*.damaged")] == [data]
    for path in files():
        path.write_bytes(b"")
    with threaded_server(tmp_path) as server, Client(server.url) as client:
        with pytest.raises(Rejected, match="could not be loaded"):
            connect(server.url, "m", SPEC)
        client.delete("m")
        assert client.create("m", SPEC).samples == 0


def test_a_folder_in_use_is_refused(server, tmp_path):
    with pytest.raises(StartError, match="another server"), threaded_server(tmp_path / "live"):
        pass


@pytest.mark.skipif(os.name != "posix", reason="Windows has no permission bits")
def test_other_users_can_read_nothing_in_a_folder_that_is_open_to_them(tmp_path):
    tmp_path.chmod(0o755)
    with threaded_server(tmp_path) as server, Client(server.url) as client:
        client.create("m", SPEC)
        client.learn("m", *samples(10))
        shared = {path.name: path.stat().st_mode & 0o077 for path in tmp_path.iterdir()}
    assert shared == {"loftline.db": 0, "loftline.db-wal": 0, "models": 0}


def test_a_full_disk_refuses_samples_while_queries_go_on(server, client):
    def allow(pages):
        with server.registry.store.database._lock:
            server.registry.store.database._sql.execute(f"PRAGMA max_page_count = {pages}")

    x, y, t = samples(1000)
    allow(1)
    with pytest.raises(ServiceError, match="disk is full") as refused:
        client.learn("m", x, y, t, stream="s", seq=1, wait=True)
    assert refused.value.status == 507
    assert client.status("m").samples == client.evaluate("m", [0, 0]).value[0] == 0
    with connect(server.url, "m") as link:
        link.send(x[:500], y[:500], t[:500])
        with pytest.raises(ServiceError, match="disk is full"):
            link.flush()
        assert link.step(x[500:], y[500:], t[500:]).inside.all()
        assert link.stored == 0 and "disk is full" in client.status("m").fault
        allow(1 << 20)
        eventually(lambda: link.stored == 1000)
    assert client.learn("m", x, y, t, stream="s", seq=1, wait=True).accepted == 1000
    assert client.status("m").learnt == 2000


def test_a_failed_worker_is_reported_and_its_model_rebuilt(server, client, caplog):
    x, y, t = samples(300)
    client.learn("m", x[:100], y[:100], t[:100], wait=True)
    broken = server.registry.get("m").learner.model
    learn = broken.learn

    def fail(x, y, t, **options):
        learn(x, -50 * y, t, **options)
        raise MemoryError

    broken.learn = fail
    client.learn("m", x[100:200], y[100:200], t[100:200], wait=True)
    client.learn("m", x[200:], y[200:], t[200:], wait=True)
    local = loftline.Model(SPEC)
    local.learn(x, y, t)
    np.testing.assert_allclose(client.evaluate("m", POINTS).value, local.evaluate(POINTS).value, atol=1e-9)
    assert client.status("m").learnt == 300 and "worker failed" in caplog.messages


def test_a_batch_that_always_breaks_the_learner_is_set_aside(client, tmp_path, monkeypatch):
    learn = loftline.Model.learn

    def touchy(model, x, y, t, **options):
        learn(model, x, y, t, **options)
        assert len(x) != 13

    monkeypatch.setattr(loftline.Model, "learn", touchy)
    for count in (10, 13, 20):
        client.learn("m", *samples(count), wait=True)
    status = client.status("m")
    assert (status.learnt, status.skipped, status.fault) == (43, 13, None)
    assert len(list(tmp_path.glob("live/models/*/*.damaged"))) == 1


def test_a_slow_learner_thins_its_replay_then_pushes_back_and_drops_nothing(server, client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BACKLOG_BYTES", 4000)
    monkeypatch.setattr(limits, "ROOM_SECONDS", 0.01)
    monkeypatch.setattr(effort, "LATE_SECONDS", 0.005)
    model, go, efforts, learnt = server.registry.get("m").learner.model, threading.Event(), [], []
    learn = model.learn

    def slow(x, y, t, stream, effort, check_pace):
        go.wait(PATIENCE)
        efforts.append(effort)
        learnt.extend(t)
        learn(x, y, t, stream=stream, effort=effort)

    model.learn = slow
    x, y, t = samples(400)
    with connect(server.url, "m") as link, connect(server.url, "other", SPEC) as other:
        try:
            for row in zip(x, y, t, strict=True):
                link.step(*row)
                if link.sent in (1, 50):  # ends a batch, so that three wait
                    eventually(lambda: client.status("m").stored == link.sent)
            assert client.status("m").samples == 100 and link.trouble.status == 429
            with pytest.raises(ServiceError, match="behind"):
                client.learn("m", x, y, t)
            other.send(x[:5], y[:5])
            other.flush()
        finally:
            go.set()
        link.flush()
    assert learnt == t.tolist() and min(efforts) < 1
