import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

from loftline import wire
from loftline_client import Backlog, Client, Disconnected, NoEstimate, Rejected, ServiceError, connect
from loftline_service import limits
from tests.serving import SPEC, eventually, samples, threaded_server


def test_step_learns_and_answers_as_rest_does(service, client, name):
    with connect(service.replace("http", "ws"), name, SPEC) as link:
        for row in zip(*samples(600), strict=True):
            link.step(*row)
            link.keep_within(50)
            assert link.sent - link.learnt <= 50
        link.flush()
        assert link.stored == link.learnt == client.status(name).samples == 600
        for x in ([0.3, -0.2], [[0.3, -0.2]], [[0.3, -0.2], [1.5, 0]]):
            reply, estimate, assessment = link.step(x), client.evaluate(name, x), client.assess(name, x)
            np.testing.assert_array_equal(reply.x, np.array(x), strict=True)
            for source in (estimate, assessment):
                for field in source.__struct_fields__:
                    np.testing.assert_array_equal(getattr(reply, field), getattr(source, field), strict=True)
    assert reply.jacobian[0, 0, 1] == pytest.approx(2, abs=0.1) and reply.identified[0, 0, 1]


def test_connect_waits_for_a_starting_server(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(limits, "READY_SECONDS", 0.01)
    with threaded_server(tmp_path) as server, ThreadPoolExecutor(1) as pool:
        server.registry.ready.clear()
        with pytest.raises(ServiceError, match="is starting"):
            connect(server.url, "wing", SPEC, start_timeout=0)
        waiting = pool.submit(connect, server.url, "wing", SPEC)
        eventually(lambda: "waiting for" in caplog.text)
        server.registry.ready._value = True  # `set` is only for the server's own thread
        waiting.result().close()


def test_after_a_flush_latest_knows_every_sample(service, client, name):
    x, y, t = samples(2000)
    with connect(service, name, SPEC) as link:
        link.send(x, y, t)
        link.flush()
        np.testing.assert_array_equal(link.latest(x[-1]).jacobian, client.evaluate(name, x[-1]).jacobian)
        assert link.latest(x[-1]).jacobian[0, 1] == pytest.approx(2, abs=0.05)


def test_latest_is_the_last_affine_model_with_its_age(service, name):
    with connect(service, name, SPEC) as link:
        with pytest.raises(NoEstimate):
            link.latest([0, 0])
        link.send(*samples(5000))
        link.flush()
        at = link.step([[0.9, 0.9], [0.5, 0.1]])
        value, jacobian = at.value[1].copy(), at.jacobian[1].copy()
        at.jacobian[:] = 0
        time.sleep(0.02)
        later = link.latest([0.6, 1.2])
        np.testing.assert_allclose(later.value, value + jacobian @ [0.1, 1.1])
        assert later.age >= 0.02 and later.version == at.version and not later.inside
        np.testing.assert_allclose(link.latest([[0.5, 0.1], [0.6, 1.2]]).value, [value, later.value])
        link.send([-0.5, 0], [0.25, -0.5])
        eventually(lambda: link.latest([0, 0]).jacobian[0, 0] < 0)


def test_bad_input_is_a_value_error_and_changes_nothing(service, name):
    bad = [
        (([0, np.nan], [0, 0]), r"column 1 \(u\)"),
        (([[0, 0], [0, 0]], [[0, 0], [np.inf, 0]]), "row 1, column 0"),
        (([0, 0, 0], [0, 0]), "a, u"),
        (([[0, 0], [0, 0]], [0, 0]), "y has 1 rows"),
        (([0, 0], [0, 0], [1, 2]), "t has 2"),
        (([0, 0], [0, 0], np.nan), "t is nan"),
        ((["0", "0"],), "real numbers"),
        ((np.zeros(2), np.array([0, np.inf]), 1.0), r"column 1 \(z\)"),
        ((np.zeros(3), np.zeros(1), 1.0), "a, u"),
        ((np.zeros(2), np.zeros(2), np.nan), "t is nan"),
        ((np.zeros((2, 1)), np.zeros(2), 1.0), "a, u"),
    ]
    with connect(service, name, SPEC) as link:
        for arguments, cause in bad:
            for call in (link.step, link.send):
                with pytest.raises(ValueError, match=cause):
                    call(*arguments)
        assert link.sent == 0 and link.step([0, 0], [0, 0]).inside
    for arguments in [
        (service, name, {**SPEC, "outputs": {"y": "u"}}),
        (service, "absent"),
        (service, "../x"),
        ("host", name),
    ]:
        with pytest.raises(ValueError):
            connect(*arguments)


def test_a_lagged_input_is_evaluated_at_its_position(service, name):
    spec = {"inputs": {"u": {"range": [-1, 1], "lag": 0.1, "limits": [-0.5, 0.5]}}, "outputs": {"y": "u"}}
    with connect(service, name, spec) as link:
        link.step([0.0], [0.0], 0.0)
        positions = [link.step([1.0], [0.0], 0.01 * k).x[0] for k in range(1, 11)]
        with pytest.raises(ValueError, match="t is missing"):
            link.send([0.0], [0.0])
    np.testing.assert_allclose(positions, 0.5 * (1 - np.exp(-0.1 * np.arange(1, 11))))


def test_events_reach_the_link_and_rest(service, client, name):
    with connect(service, name, SPEC) as link:
        for part in (samples(1500), samples(200, 1, gain=-2, start=15)):
            link.send(*part)
            link.flush()
        assert link.events and list(link.events) == client.events(name)
        assert 15 <= link.events[0].t < 16 and link.events[0].outputs == ("y",)
        assert client.events(name, after=link.events[-1].number) == []


def test_threads_can_share_a_link(service, client, name):
    with connect(service, name, SPEC) as link, ThreadPoolExecutor(4) as pool:
        x, y, _ = samples(400)
        np.testing.assert_array_equal([reply.x for reply in pool.map(link.step, x, y)], x)
    assert client.status(name).stored == 400


def test_a_long_send_is_taken_whole_though_another_thread_wants_its_room(service, client, name, monkeypatch):
    monkeypatch.setattr(wire, "MAX_FRAME_ROWS", 10)
    x, y, _ = samples(30)
    with connect(service, name, SPEC, buffer=30) as link, ThreadPoolExecutor(1) as pool:
        offer, rivals = link._session._offer, []

        def offer_then_let_a_rival_in(*frame):
            ticket = offer(*frame)
            if threading.current_thread() is threading.main_thread() and not rivals:
                rivals.append(pool.submit(link.send, x[:15], y[:15]))
                wait(rivals, timeout=0.1)
            return ticket

        link._session._offer = offer_then_let_a_rival_in
        link.send(x, y)
        taken = 30 if isinstance(rivals[0].exception(), Backlog) else 45
        assert link.sent == taken
    assert client.status(name).samples == taken


def test_a_send_that_could_never_fit_says_so(service, name):
    with connect(service, name, SPEC, buffer=10) as link, pytest.raises(Backlog, match="11 samples came in one call"):
        link.send(*samples(11))


def test_a_second_link_takes_a_stream_over_loudly(service, client, name):
    with connect(service, name, SPEC, stream="s") as first:
        first.send(*samples(10))
        first.flush()
        with connect(service, name, stream="s") as second:
            second.send(*samples(10))
        with pytest.raises(Rejected, match="taken over"):
            first.step([0, 0])
    assert client.status(name).samples == 20


def test_a_link_rides_out_a_restart_but_never_feeds_a_new_model_of_the_same_name(tmp_path):
    x, y, t = samples(300)
    with threaded_server(tmp_path / "one") as server:
        link = connect(server.url, "m", SPEC, buffer=200)
        link.send(x[:100], y[:100], t[:100])
        link.flush()
    eventually(lambda: not link.connected)
    for row in zip(x[100:], y[100:], t[100:], strict=True):
        link.send(*row)
    with pytest.raises(Backlog):
        link.send(x[0], y[0])
    with pytest.raises(Disconnected, match="200 samples"):
        link.flush(timeout=0.05)
    assert link.latest([0, 0]).age > 0.05
    with threaded_server(tmp_path / "one", port=server.port) as server, Client(server.url) as client:
        link.flush(timeout=60)
        assert client.status("m").samples == 300
    with threaded_server(tmp_path / "two", port=server.port) as server, Client(server.url) as client:
        with pytest.raises(Rejected, match="no model"):
            connect(server.url, "m", SPEC, identity=link.identity)
        client.create("m", SPEC)
        with pytest.raises(ServiceError, match="another model"):
            link.step(x[0], y[0])
        with pytest.raises(ServiceError, match="another model"):
            link.send(x[0], y[0])
        assert client.status("m").samples == 0
    with pytest.raises(ServiceError):
        link.close()
