"""What the page is given, against the model's own answers."""

import base64

import httpx
import numpy as np
import pytest

from loftline import Model
from loftline.conditioning import Conditioner
from loftline_client import Client, Rejected
from loftline_service.live.trace import Trace
from loftline_service.live.unidentified import explain
from tests.serving import SPEC, samples, threaded_server


def unpack(text):
    return np.frombuffer(base64.b64decode(text), "<f8")


def history(service, name, **cursor):
    points = []
    while True:
        live = httpx.get(f"{service}/v1/models/{name}/live", params=cursor, trust_env=False).raise_for_status().json()
        points.append(unpack(live["points"]).reshape(-1, 11))
        cursor = {"flight": live["flight"], "after": live["after"]}
        if not live["more"]:
            return live, np.concatenate(points), cursor


def test_the_history_holds_what_was_served_before_each_sample_was_learnt(service, client, name):
    client.create(name, SPEC)
    client.learn(name, *samples(500), wait=True)
    *_, cursor = history(service, name)
    x, y, t = samples(100, seed=1, gain=-2, start=5)
    served, trust = client.evaluate(name, x), client.assess(name, x)
    client.learn(name, x, y, t, wait=True)

    live, points, cursor = history(service, name, **cursor)
    rows = np.searchsorted(t, points[:, 0])
    assert len(rows) in (20, 21) and live["derivatives"] == [[0, 1], [1, 1]]
    by_u = (matrix[:, :, 1] for matrix in (served.jacobian, trust.jacobian_std, trust.identified))
    np.testing.assert_allclose(points, np.column_stack([t, y, served.value, *by_u])[rows], rtol=1e-9)
    assert live["position"] == x[-1].tolist()
    np.testing.assert_allclose(unpack(live["now"])[2:4], client.evaluate(name, x[-1]).jacobian[:, 1])
    assert len(history(service, name, **cursor)[1]) == 0

    client.learn(name, *samples(10), wait=True)
    again, points, _ = history(service, name, **cursor)
    assert again["flight"] != live["flight"] and again["first_sample"] == 600 and points[:, 0].max() < 0.1


def test_measurements_are_the_conditioned_ones_of_one_stream():
    model = Model(SPEC | {"outputs": {"y": {"formula": "a + u", "differentiate": True}, "z": "a"}})
    trace, t = Trace(model.spec), np.arange(150) / 100
    x, y = np.c_[np.sin(t), np.cos(t)], np.c_[t**2, t]
    for start in range(0, 150, 10):
        rows = slice(start, start + 10)
        trace.add(model, x[rows], y[rows], t[rows], "followed", t[start])
        trace.add(model, x[rows], -y[rows], t[rows] + 1000, "other", t[start])
    points = trace.read("", 0, 1000)[2]
    _, conditioned, times = Conditioner(model.spec).process(x, y, t)
    assert len(points) >= 29
    np.testing.assert_array_equal(points[:, 1:3], conditioned[np.searchsorted(times, points[:, 0])])
    np.testing.assert_allclose(points[:, 1], 2 * points[:, 0], atol=0.011)

    trace.add(model, x, y, t + 1000, "other", 10.0)
    assert trace.read("", 0, 1000)[2][-1, 0] > 1000


def test_the_history_is_the_whole_flight_thinned_and_survives_wild_rows():
    model = Model(SPEC | {"outputs": {"y": "a*a*a*a*s(u)", "z": "a"}})
    model.learn(*samples(300))
    trace, (x, y, _) = Trace(model.spec), samples(30)
    for start in range(0, 6000, 30):
        trace.add(model, x, y, start + np.arange(30.0), "", 0.0)
    assert trace.first_sample == 300
    trace.add(model, np.full((1, 2), 1e100), y[:1], np.array([6000.0]), "", 0.0)
    times = trace.read("", 0, 10**6)[2][:, 0]
    assert len(times) <= trace.capacity and times[0] == 0 and set(np.diff(times)) <= {1, 2, 4, 8} and not trace.gaps
    np.testing.assert_array_equal(times[-trace.capacity // 2 :], np.arange(6000 - trace.capacity // 2, 6000))


@pytest.mark.parametrize(
    ("rows", "noise", "bend", "cause"),
    [
        (3, 0.01, lambda x: x, "Too few samples"),
        (600, 0.01, lambda x: x * [1, 0], "u has hardly moved"),
        (600, 0.01, lambda x: x[:, [0, 0]], "u moves together with a"),
        (600, 8.0, lambda x: x, "standard deviation is over"),
    ],
)
def test_a_derivative_that_is_not_identified_has_its_cause(rows, noise, bend, cause):
    model, x = Model(SPEC | {"outputs": {"y": "a + u"}}), bend(samples(rows)[0])
    model.learn(x, np.random.default_rng(1).normal(x.sum(axis=1), noise))
    (found,) = explain(model.version, x.mean(axis=0), x, [(0, 1)])
    assert cause in found.cause


def test_commands_and_their_times_outlive_a_restart_and_refused_ones_are_not_listed(tmp_path):
    def log(server):
        return httpx.get(f"{server.url}/v1/models/m/live", trust_env=False).json()["log"]

    with threaded_server(tmp_path) as server, Client(server.url) as client:
        client.create("m", SPEC)
        client.checkpoint("m", "kept")
        with pytest.raises(Rejected):
            client.rollback("m", "never")
        before = log(server)
        assert before["commands"] == before["checkpoints"] and before["commands"][0]["unix_time"] > 1e9
        replayed = server.registry.store.restore(server.registry.get("m").listed)[1]
        assert replayed.commands == server.registry.get("m").learner.bookmark.commands
    with threaded_server(tmp_path) as server:
        assert log(server) == before


@pytest.mark.parametrize("derivative", [None, "a"])
def test_a_slice_is_the_model_on_a_grid(service, client, name, derivative):
    client.create(name, SPEC)
    x, y, t = samples(400)
    client.learn(name, *(column[x[:, 0] < 0] for column in (x, y, t)), wait=True)
    query = {"output": "y", "first": "u", "second": "a", "at": "0,0"} | (
        {"derivative": derivative} if derivative else {}
    )
    reply = httpx.get(f"{service}/v1/models/{name}/slice", params=query, trust_env=False).json()
    steps = np.linspace(-1, 1, reply["resolution"])
    grid = [[a, u] for a in steps for u in steps]
    estimate = client.evaluate(name, grid)
    np.testing.assert_allclose(
        unpack(reply["values"]), estimate.jacobian[:, 0, 0] if derivative else estimate.value[:, 0]
    )
    np.testing.assert_allclose(unpack(reply["coverage"]), client.assess(name, grid).coverage)


def test_a_bad_slice_is_refused_by_name(service, client, name):
    client.create(name, SPEC)
    for query, cause in {
        "output=y&first=a": "missing required field `at`",
        "output=w&first=a&at=0,0": "no output 'w'",
        "output=y&first=a&derivative=b&at=0,0": "no input 'b'",
        "output=y&first=a&second=a&at=0,0": "two different",
        "output=y&first=a&at=0": "needs 2 columns",
        "output=y&first=a&at=0,nan": "must be finite",
        "output=y&first=a&at=0;0": "commas",
        "output=y&first=a&at=0,0&window=0,1,2": "needs 2 columns (low a, high a)",
    }.items():
        response = httpx.get(f"{service}/v1/models/{name}/slice?{query}", trust_env=False)
        assert response.status_code == 422 and cause in response.json()["detail"]
