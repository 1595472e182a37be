import re
import socket
import subprocess

import httpx
import pytest
from typer.testing import CliRunner
from websockets.exceptions import InvalidStatus

from loftline_cli.main import app
from loftline_client import Client, Disconnected, Rejected, ServiceError, connect
from loftline_service import limits
from loftline_service.settings import StartError
from loftline_service.shards import Ring
from tests.programs import program
from tests.serving import PATIENCE, SPEC, eventually, raw_stream, samples, step, threaded_server


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with threaded_server(tmp_path_factory.mktemp("guarded"), token="write", read_token="read") as server:
        with Client(server.url, "write") as client:
            client.create("m", SPEC)
        yield server.url


def test_every_route_but_the_probes_needs_the_token(guarded):
    with httpx.Client(base_url=guarded, trust_env=False) as http:
        for template, methods in http.get("/openapi.json").json()["paths"].items():
            path = template.format(name="m", checkpoint="evaluate")
            for method in methods:
                for header in ({}, {"Authorization": "Bearer writ"}, {"Authorization": "Bearer"}):
                    status = http.request(method, path, headers=header, params={"token": "write"}).status_code
                    assert status == (200 if path in ("/healthz", "/readyz") else 401)
                status = http.request(method, path, headers={"Authorization": "Bearer read"}).status_code
                assert (status == 403) == (method != "get" and not template.endswith("/evaluate"))
    with pytest.raises(ServiceError) as refused:
        connect(guarded, "m")
    assert refused.value.status == 401


def test_the_read_token_streams_estimates_but_no_samples(guarded, monkeypatch):
    with connect(guarded, "m", SPEC, "write", stream="pilot") as pilot:
        with raw_stream(guarded, "m", additional_headers={"Authorization": "Bearer read"}) as ask:
            assert not ask({"type": "hello", "stream": "pilot"})["may_write"]
            assert ask(step([0, 0], [0, 0]))["status"] == 403
        monkeypatch.setenv("LOFTLINE_TOKEN", "read")
        with connect(guarded, "m", SPEC) as reader:
            assert reader.step([0, 0]).inside
            with pytest.raises(ServiceError, match="read-only"):
                reader.send([0, 0], [0, 0])
        assert pilot.step([0, 0], [0, 0]).inside


def test_with_no_token_another_site_is_kept_out(service, client, name):
    client.create(name, SPEC)
    foreign = [{"Origin": "http://example.test"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}]
    foreign += [{"Host": "example.test"}, {"Host": "127.0.0.1.example.test:80"}, {"Sec-Fetch-Site": "cross-site"}]
    with httpx.Client(base_url=service, trust_env=False) as http:
        for headers in foreign:
            assert http.get("/v1/models", headers=headers).status_code == 403
            assert http.post(f"/v1/models/{name}/freeze", headers=headers).status_code == 403
        for headers in [{"Origin": service}, {"Host": "localhost:8750"}, {"Host": "[::1]:8750"}, {"Host": "[::1]"}]:
            assert not http.get(f"/v1/models/{name}", headers=headers).json()["frozen"]
    with pytest.raises(InvalidStatus, match="403"), raw_stream(service, name, origin="http://example.test"):
        pass


def test_serving_beyond_loopback_with_no_token_is_refused(tmp_path):
    result = CliRunner().invoke(
        app, ["serve", "--host", "0.0.0.0", "--data", str(tmp_path)], env={"LOFTLINE_TOKEN": ""}
    )
    assert result.exit_code == 1 and "LOFTLINE_TOKEN" in result.output


def test_tls(tmp_path):
    cert, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run([program("openssl"), *make.split(), *names], check=True, capture_output=True)
    with threaded_server(tmp_path / "data", tls_cert=cert, tls_key=key) as server:
        with pytest.raises(Disconnected, match="CERTIFICATE_VERIFY_FAILED"):
            connect(server.url, "m", SPEC)
        for wrong in (key, cert + ".absent"):
            with pytest.raises(ValueError, match=f"PEM file of certificates, and {re.escape(wrong)}"):
                connect(server.url, "m", SPEC, ca=wrong)
        with connect(server.url, "m", SPEC, ca=cert) as link:
            assert link.step(*samples(2000)).jacobian.shape == (2000, 2, 2)
        assert link.stored == 2000
        download = ["download", "m", str(tmp_path / "m.loftline"), "--url", server.url, "--ca", cert]
        assert CliRunner().invoke(app, download).exit_code == 0


def test_an_endless_or_stalled_request_head_is_cut_off(guarded, monkeypatch):
    address = "127.0.0.1", int(guarded.rpartition(":")[2])
    with socket.create_connection(address, PATIENCE) as endless, pytest.raises(ConnectionError):
        endless.sendall(b"GET /healthz HTTP/1.1\r\nLong: " + b"a" * (32 << 20))
    monkeypatch.setattr(limits, "BODY_IDLE_SECONDS", 0.01)
    with socket.create_connection(address, PATIENCE) as stalled:
        assert stalled.recv(1) == b""


def test_limits_on_models_memory_and_streams(tmp_path):
    dense = {"inputs": {k: {"range": [0, 1], "cells": 8} for k in "abcde"}, "outputs": {"y": "s(a, b, c, d, e)"}}
    bounds = {"max_models": 2, "max_streams": 1, "max_model_bytes": 200 << 20}
    with threaded_server(tmp_path, **bounds) as server, Client(server.url) as client:
        with pytest.raises(Rejected, match="the limit for one"):
            client.create("dense", dense)
        size = client.create("first", SPEC).memory_bytes
        with connect(server.url, "second", SPEC), pytest.raises(ServiceError, match="1 streams open"):
            connect(server.url, "second", timeout=0.2)
        with pytest.raises(Rejected, match="holds 2 models"):
            client.create("third", SPEC)
        eventually(lambda: server.registry.streams == 0)
        client.delete("second")
    with (
        threaded_server(tmp_path, max_total_bytes=2 * size) as server,
        Client(server.url) as client,
        pytest.raises(Rejected, match="left"),
    ):
        client.create("third", SPEC)


def test_a_shard_never_makes_afresh_a_model_that_lies_elsewhere(tmp_path):
    old, new = ("a:8750",), ("a:8750", "b:8750")
    moved, stays = (next(f"m{k}" for k in range(99) if Ring(new).owner(f"m{k}") == shard) for shard in new[::-1])
    with threaded_server(tmp_path / "a", shard=old[0], shards=old) as a, Client(a.url) as client:
        identity = client.create(moved, SPEC).identity
        client.learn(moved, *samples(5), stream="s", seq=1)
    with pytest.raises(StartError, match="previous-shards"), threaded_server(tmp_path / "a", shard=old[0], shards=new):
        pass
    with (
        threaded_server(tmp_path / "a", shard=new[0], shards=new, previous_shards=old) as a,
        threaded_server(tmp_path / "b", shard=new[1], shards=new, previous_shards=old) as b,
        Client(a.url) as from_a,
        Client(b.url) as to_b,
    ):
        with pytest.raises(ServiceError, match="belongs to the shard a:8750"):
            connect(b.url, stays, SPEC)
        with pytest.raises(Rejected, match="being moved"):
            connect(b.url, moved, SPEC)
        from_a.download(moved, tmp_path / "file")
        assert to_b.upload(moved, tmp_path / "file").identity == identity
        assert to_b.learn(moved, *samples(5), stream="s", seq=1).duplicates == 5
