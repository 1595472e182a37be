"""What the service says of rows that it cannot learn from."""

import logging

import numpy as np
import pytest

from loftline_client import Client, Rejected, connect
from tests.conditioning.rolls import GAIN, flight, spec
from tests.serving import eventually, raw_stream, serving, step, threaded_server


def test_dropped_rows_are_logged_and_counted_over_a_restart(tmp_path, caplog):
    x, y, t = flight(0, seconds=4)
    with serving(tmp_path) as client, caplog.at_level(logging.WARNING, "loftline"):
        client.create("m", spec())
        client.learn("m", x, y, t[np.arange(len(t)) // 4 * 4], wait=True)
        status = client.status("m")
        (line,) = eventually(lambda: [record for record in caplog.records if record.msg == "rows dropped"])
    assert (status.learnt, status.dropped["repeated_time"]) == (800, 600)
    assert line.fields["dropped"]["repeated_time"] > 0
    with serving(tmp_path) as client:
        assert client.status("m").dropped == status.dropped


def test_a_lone_spike_is_counted_but_not_logged(tmp_path, caplog):
    x, y, t = flight(0, seconds=4)
    y[500] += 1000 * y.std()
    with serving(tmp_path) as client, caplog.at_level(logging.WARNING, "loftline"):
        client.create("m", spec())
        client.learn("m", x, y, t, wait=True)
        assert client.status("m").dropped["spike"] > 0
    assert not [record for record in caplog.records if record.msg == "rows dropped"]


def test_milliseconds_are_refused_as_they_arrive(tmp_path):
    x, y, t = flight(0, seconds=1)
    with threaded_server(tmp_path) as server, Client(server.url) as client:
        client.create("m", spec())
        with pytest.raises(Rejected, match="milliseconds"):
            client.learn("m", x, y, 1000 * t)
        assert client.status("m").samples == 0
        with raw_stream(server.url, "m") as ask:
            replies = [ask(step(x[row], y[row], t=(1000 * t[row]).tobytes())) for row in range(20)]
        assert [reply.get("status") for reply in replies] == [None] * 8 + [422] * 12
        with raw_stream(server.url, "m") as ask:  # an idle sender's rows may reach a worker together
            for row, time in enumerate(np.r_[t[:10], 5.0 * np.arange(1, 30)]):
                assert ask(step(x[row], y[row], t=time.tobytes()))["type"] == "answer"
        eventually(lambda: client.status("m").learnt == 47)
        assert client.status("m").skipped == 0


def test_a_link_returns_rate_limited_positions(tmp_path):
    with threaded_server(tmp_path) as server, connect(server.url, "m", spec(rate_limit=2.0)) as link:
        positions = [link.step([0.0, min(k, 1.0)], t=k / 5).x[1] for k in range(4)]
    assert positions == pytest.approx([0, 0.4, 0.8, 1])


def test_two_senders_that_name_no_stream_teach_the_truth(tmp_path):
    flights = flight(1), flight(2)
    with serving(tmp_path) as client:
        client.create("m", spec())
        for rows in np.split(np.arange(4000), 40):
            for x, y, t in flights:
                client.learn("m", x[rows], y[rows], t[rows], wait=True)
        assert client.evaluate("m", [0, 0]).jacobian[0, 1] == pytest.approx(GAIN, rel=0.02)
        assert client.status("m").dropped["step_back"] > 0
