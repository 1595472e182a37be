import json
import socket
from functools import partial

import httpx
import msgspec
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import loftline
from loftline import wire
from loftline_client import Client, Rejected
from tests.serving import SPEC, samples, threaded_server

POINTS = samples(300, seed=9)[0] * 1.1


@pytest.fixture(scope="module")
def http(service):
    with httpx.Client(base_url=service, trust_env=False, timeout=60) as http:
        yield http


@pytest.fixture
def model(http, name):
    assert http.put(f"/v1/models/{name}", json=SPEC).status_code == 200
    return f"/v1/models/{name}"


def test_a_model_is_created_once_listed_and_deleted(http, model, name):
    first = http.get(model).json()
    assert (first["inputs"], first["outputs"], first["samples"]) == (["a", "u"], ["y", "z"], 0)
    assert http.put(model, json=SPEC).json()["identity"] == first["identity"]
    assert http.put(model, json={**SPEC, "inputs": dict(reversed(SPEC["inputs"].items()))}).status_code == 409
    assert name in [status["name"] for status in http.get("/v1/models").json()["models"]]
    assert http.delete(model).status_code == 204
    assert http.get(model).status_code == http.delete(model).status_code == 404
    assert http.put(model, json=SPEC).json()["identity"] != first["identity"]


def test_the_service_answers_as_a_local_model_does(http, model, client, name):
    x, y, t = samples(1500)
    local = loftline.Model(SPEC)
    local.learn(x, y, t)
    receipt = http.post(f"{model}/samples?wait=true", json={"x": x.tolist(), "y": y.tolist(), "t": t.tolist()}).json()
    assert receipt["accepted"] == receipt["samples"] == 1500
    reply = http.post(f"{model}/evaluate", json={"x": POINTS.tolist()}).json()
    expected, assessment = local.evaluate(POINTS), local.assess(POINTS)
    assert reply["version"] == receipt["version"]
    np.testing.assert_allclose(reply["value"], expected.value, atol=1e-9)
    np.testing.assert_allclose(reply["jacobian"], expected.jacobian, atol=1e-9)
    np.testing.assert_array_equal(reply["inside"], expected.inside)
    np.testing.assert_array_equal(client.evaluate(name, POINTS).jacobian, reply["jacobian"])
    served = client.assess(name, POINTS)
    np.testing.assert_allclose(served.jacobian_std, assessment.jacobian_std, rtol=1e-6)
    np.testing.assert_array_equal(served.identified, assessment.identified)
    np.testing.assert_allclose(served.coverage, assessment.coverage, atol=1e-6)
    by_name = http.get(f"{model}/jacobian?u=2.5e-1&a=-0.05e+1").json()
    np.testing.assert_allclose(by_name["jacobian"], local.evaluate([-0.5, 0.25]).jacobian, atol=1e-9)


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("samples", '{"x": [[0, 0], [0, NaN]], "y": [[0, 0], [0, 0]]}', 400, "NaN"),
        ("samples", '{"x": [[0, 0], [0, null]], "y": [[0, 0], [0, 0]]}', 422, "x is nan in row 1, column 1 (u)"),
        ("samples", '{"x": [[0, 0], [0, 0]], "y": [[0, 0], [1e200, 0]]}', 422, "row 1, column 0 (y)"),
        ("samples", '{"x": [[0, 0], [0]], "y": [[0, 0], [0, 0]]}', 422, "row 1: each row needs 2 columns"),
        ("samples", '{"x": [[0, 0], [0, 0]], "y": [[0, 0]]}', 422, "y"),
        ("samples", '{"x": [[0, 0]], "y": [[0, 0]], "t": [1, 2]}', 422, "t "),
        ("samples", '{"x": [[0, 0]], "y": [[0, 0]], "time": [1]}', 422, "time"),
        ("samples", '{"x": [[0, 0]]}', 422, "`y`"),
        ("samples?wiat=true", '{"x": [[0, 0]], "y": [[0, 0]]}', 422, "wiat"),
        ("samples?wait=soon", '{"x": [[0, 0]], "y": [[0, 0]]}', 422, "wait"),
        ("samples?wait=true&wait=false", '{"x": [[0, 0]], "y": [[0, 0]]}', 422, "'wait' twice"),
        ("coverage?first=a", None, 422, "`second`"),
        ("samples", "", 400, "not valid"),
        ("evaluate", '{"x": [["0", "1"]]}', 422, "str"),
        (
            "evaluate",
            '{"x": {"shape": [1, 2], "data": "AAAAAAAAAAA="}}',
            422,
            "8 bytes; float64 of shape (1, 2) needs 16",
        ),
        ("evaluate", '{"x": {"shape": [1, 1], "data": "AAAAAAAAAAA="}}', 422, "needs 2 columns (a, u)"),
        ("evaluate", '{"x": {"shape": [0, 9, 2], "data": ""}}', 422, "3 axes"),
        ("evaluate", '{"x": {"shape": [-1, 2], "data": ""}}', 422, ">= 0"),
        ("evaluate", '{"x": {"shape": [2], "data": "not base64"}}', 422, "base64"),
        ("evaluate", '{"x": {"shape": [0], "data": "", "dtype": "f4"}}', 422, "dtype"),
        ("samples", '{"x": [[0, 0]], "y": {"data": ""}}', 422, "y: Object missing required field `shape`"),
        ("evaluate", '{"x": [' + "[]," * wire.MAX_BATCH_ROWS + "[]]}", 413, "250,000"),
        ("checkpoints/never/rollback", "", 422, "never"),
        ("jacobian?a=0", None, 422, "u is missing"),
        ("jacobian?a=0&u=0&v=1", None, 422, "'v' is no input"),
        ("jacobian?a=0&u=0&u=1", None, 422, "twice"),
        ("jacobian?a=0&u=one", None, 422, "u is 'one'"),
        ("jacobian?a=0&u=nan", None, 422, "(u)"),
        ("coverage?first=a&second=b", None, 422, "'b'"),
        ("nowhere", None, 404, "/docs"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(http, model, route, body, status, cause):
    before = http.get(model).json()
    reply = http.request("GET" if body is None else "POST", f"{model}/{route}", content=body)
    assert (reply.status_code, reply.headers["content-type"]) == (status, wire.PROBLEM)
    assert cause in reply.json()["detail"]
    assert http.get(model).json() == before


def test_deep_nesting_is_refused(http, model):
    reply = http.post(f"{model}/evaluate", content='{"x": ' + "[" * 100_000 + "]" * 100_000 + "}")
    # From Python 3.14 the stack's size bounds the parser's depth, so it may get as far as the row.
    assert {400: "nested too deeply", 422: "one row for each sample"}[reply.status_code] in reply.json()["detail"]


def test_arrays_as_bytes_are_checked_as_lists_are(model, client, name):
    x, y, t = samples(6)
    for rows, cause in [
        ((x.reshape(4, 3), y, t), r"x has shape \(4, 3\); it needs 2 columns"),
        ((np.where(t[:, None] > 0.025, np.nan, x), y, t), r"x is nan in row 3, column 0 \(a\)"),
        ((x, np.full_like(y, np.inf), t), "y is inf in row 0"),
        ((x, y, t[1:]), "x has 6 rows and t has 5"),
        ((np.zeros((wire.MAX_BATCH_ROWS + 1, 2)), y, t), "the limit is 250,000"),
    ]:
        with pytest.raises(Rejected, match=cause):
            client.learn(name, *rows)
    y[2, 1] = np.nan
    assert client.learn(name, x.astype(">f4"), np.asfortranarray(y), t, wait=True).samples == 6
    assert client.evaluate(name, np.empty((0, 2))).jacobian.shape == (0, 2, 2)
    one, many = client.evaluate(name, x[3]), client.evaluate(name, x[::3])
    assert one.inside is np.True_ and many.value.flags.carray and np.ndim(client.assess(name, x[3]).coverage) == 0
    np.testing.assert_allclose(one.jacobian, many.jacobian[1])


def test_a_lag_may_be_left_to_be_learnt(client, name):
    spec = {"inputs": {"u": {"range": [0, 1], "control": True, "lag": "auto"}}, "outputs": {"y": "u"}}
    assert client.create(name, spec).health.timing["u"].lag.std > 0


def test_a_bad_spec_is_refused(http, name):
    huge = {"inputs": {k: {"range": [0, 1], "cells": 99} for k in "abcdefg"}, "outputs": {"y": "s(a,b,c,d,e,f,g)"}}
    twice = json.dumps(SPEC).replace('"z"', '"y"')
    for body, cause in [(json.dumps(huge), "limit"), (twice, "twice"), ('{"a":' * 20 + "1" + "}" * 20, "nested")]:
        reply = http.put(f"/v1/models/{name}", content=body)
        assert reply.status_code == 422 and cause in reply.json()["detail"]
    assert http.put(f"/v1/models/{name}", content=b" " * (2 << 20)).status_code == 413
    assert http.put(f"/v1/models/{name}", content=iter([b" " * (1 << 20)] * 2)).status_code == 413
    for bad in ("%2E%2E", ".hidden", "a%00b", "a%0A", "a" * 65):
        assert http.put(f"/v1/models/{bad}", json=SPEC).status_code == 422


def test_msgpack_and_bare_rows(http, model):
    reply = http.post(
        f"{model}/evaluate", content=msgspec.msgpack.encode({"x": [0, 0.5]}), headers={"Content-Type": wire.MSGPACK}
    )
    assert np.shape(msgspec.msgpack.decode(reply.content)["jacobian"]) == (2, 2)
    # MATLAB writes a one-row matrix as a bare row, and Windows tools put a byte-order mark first.
    reply = http.post(f"{model}/samples", content=b'\xef\xbb\xbf{"x": [0, 1], "y": [2, 3], "t": 0.5}')
    assert reply.json()["accepted"] == 1


@pytest.mark.parametrize("x", [0.5, [0.5], [[0.5]], [0.2, 0.5]], ids=str)
def test_with_one_input_a_reply_is_shaped_as_a_local_models_is(client, name, x):
    spec = {"inputs": {"a": {"range": [0, 1]}}, "outputs": {"y": "s(a)", "z": "a"}}
    client.create(name, spec)
    assert client.evaluate(name, x).jacobian.shape == loftline.Model(spec).evaluate(x).jacobian.shape


def test_a_numbered_retry_is_learnt_once(client, name):
    client.create(name, SPEC)
    x, y, t = samples(30)
    for stream, rows, new in [
        ("a", slice(0, 20), 20),
        ("a", slice(0, 20), 0),
        ("a", slice(10, 30), 10),
        ("b", slice(0, 5), 5),
    ]:
        receipt = client.learn(name, x[rows], y[rows], t[rows], stream=stream, seq=rows.start + 1, wait=True)
        assert (receipt.accepted, receipt.duplicates) == (new, len(x[rows]) - new)
    assert client.status(name).learnt == 35


def test_commands_take_effect_in_order_with_samples(client, name):
    client.create(name, SPEC)
    local, statuses, gains = loftline.Model(SPEC), [], []
    commands = [
        ("checkpoint", "a"),
        ("freeze",),
        ("resume",),
        ("rollback", "a"),
        ("forget_checkpoint", "a"),
        ("reset",),
    ]
    for count, (command, *arguments) in enumerate(commands):
        rows = samples(300, count, gain=1 + count, start=3 * count)
        for learn in (local.learn, partial(client.learn, name)):
            learn(*rows)
        getattr(local, command)(*arguments)
        statuses.append(getattr(client, command)(name, *arguments))
        gains.append(client.evaluate(name, [0, 0]).jacobian[0, 1])
        assert gains[-1] == pytest.approx(local.evaluate([0, 0]).jacobian[0, 1])
    assert gains[0] == pytest.approx(gains[3]) and gains[0] != gains[1] == gains[2] and gains[5] == 0
    assert [status.frozen for status in statuses[:3]] == [False, True, False]
    assert (statuses[0].checkpoints, statuses[4].checkpoints, statuses[5].samples) == (("a",), (), 1800)


def test_a_file_goes_up_learns_on_and_comes_down(client, name, tmp_path):
    local = loftline.Model(SPEC)
    local.learn(*samples(400))
    local.save(tmp_path / "up")
    assert client.upload(name, tmp_path / "up").samples == 400
    with pytest.raises(Rejected, match="replace"):
        client.upload(name, tmp_path / "up")
    (tmp_path / "half").write_bytes((tmp_path / "up").read_bytes()[:-200])
    with pytest.raises(ValueError, match="the upload"):
        client.upload(name, tmp_path / "half", replace=True)
    more = samples(100, 1, start=4)
    local.learn(*more)
    client.learn(name, *more)
    client.download(name, tmp_path / "down")
    np.testing.assert_allclose(loftline.load(tmp_path / "down").evaluate(POINTS).value, local.evaluate(POINTS).value)
    assert client.upload(name, tmp_path / "up", replace=True).samples == 400


def test_the_coverage_map_and_the_frontier(model, client, name):
    x, y, t = samples(1200)
    x[:, 0] = -np.abs(x[:, 0])
    client.learn(name, x, y, t, wait=True)
    found = client.coverage(name, "a", "u", 9)
    assert found["coverage"][2, 4] > 0.3 > 0.05 > found["coverage"][8, 4]
    assert (client.frontier(name, 3)["x"][:, 0] > 0).all()


def test_metrics_count_samples_and_refusals(http, model, client, name):
    client.learn(name, *samples(7), wait=True)
    http.get(f"{model}/jacobian")
    families = text_string_to_metric_families(http.get("/metrics").text)
    found = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert (found["loftline_samples_total", name], found["loftline_queue_depth", name]) == (7, 0)
    assert found["loftline_refusals_total", "422"] and found[("loftline_model_age_seconds_count",)]


def test_the_api_describes_itself(http):
    document = http.get("/openapi.json").json()
    body = document["paths"]["/v1/models/{name}/samples"]["post"]["requestBody"]["content"]["application/json"]
    assert document["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]]["required"] == ["x", "y"]
    assert http.patch("/v1/models/any").headers["allow"] == "DELETE, GET, PUT"


def test_small_replies_are_not_held_for_a_delayed_ack(tmp_path):
    """Nagle's algorithm would add 40 ms to each."""
    with threaded_server(tmp_path) as server, Client(server.url) as client:
        client.models()
        (connection,) = server.server_state.connections
        assert connection.transport.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
