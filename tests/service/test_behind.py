"""Each reply says by how much flight time its version trails the samples that were accepted."""

import threading

import httpx
import numpy as np
import pytest

from loftline_client import Client
from loftline_service.stream.answers import Answers
from tests.serving import SPEC, eventually, raw_stream, samples, step, threaded_server


@pytest.fixture
def server(tmp_path):
    with threaded_server(tmp_path) as server:
        yield server


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


def held_up(server):
    return server.registry.get("m").learner.model._turn


@pytest.mark.parametrize(("rate", "conditioning"), [(20, {}), (1000, {}), (1000, {"cutoff_hz": 5})])
def test_every_kind_of_reply_has_it_at_any_rate(server, client, rate, conditioning):
    client.create("m", SPEC | {"conditioning": conditioning})
    (x, y, _), t, url = samples(1500), np.arange(1500) / rate, f"{server.url}/v1/models/m"
    assert client.learn("m", x[:1000], y[:1000], t[:1000], wait=True).behind == 0
    with held_up(server), raw_stream(server.url, "m") as ask, httpx.Client(trust_env=False) as http:
        found = [
            client.learn("m", x[1000:], y[1000:], t[1000:]).behind,
            client.status("m").behind,
            http.get(f"{url}/jacobian?a=0&u=0").json()["behind"],
            http.post(f"{url}/evaluate", json={"x": x[:100].tolist()}).json()["behind"],
            ask(step([0, 0], t=t[-1:].tobytes()))["behind"],
        ]
    assert found == pytest.approx([500 / rate] * 5, rel=0.02)


def test_numbers_that_a_sender_skips_are_no_flight_time(server, client):
    client.create("m", SPEC)
    with held_up(server), raw_stream(server.url, "m") as ask:
        found = [ask(step([0, 0], [0, 0], seq=seq))["behind"] for seq in (10**6, 2 * 10**6)]
    assert found == pytest.approx([0.01, 0.02])


def test_it_is_of_the_answers_own_version_though_a_newer_has_come(server, client, monkeypatch):
    client.create("m", SPEC)
    learner, asked, answer = server.registry.get("m").learner, threading.Event(), Answers.to
    learn = learner.model.learn

    def overtaken(*arguments):
        asked.set()
        eventually(lambda: learner.bookmark.samples == 500)
        return answer(*arguments)

    monkeypatch.setattr(learner.model, "learn", lambda *rows, **options: (asked.wait(20), learn(*rows, **options)))
    monkeypatch.setattr(Answers, "to", overtaken)
    version = client.learn("m", *samples(500)).version
    with raw_stream(server.url, "m") as ask:
        reply = ask(step([0, 0]))
    assert (reply["version"], reply.get("behind")) == (version, pytest.approx(5, rel=0.02))
