"""The shipped nginx configuration, run by a real nginx in front of real servers on loopback."""

import socket
import subprocess
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import pytest

from docker.fleet import reshard
from loftline.errors import InputError
from loftline_client import Client, Rejected, ServiceError, connect
from loftline_service.launch import ServiceProcess
from loftline_service.shards import Ring
from tests.programs import program
from tests.serving import PATIENCE, SPEC, eventually, samples, threaded_server

TOKEN = "fleet-token"
NAMES = [f"wing-{k}" for k in range(3000)]


@pytest.fixture(autouse=True)
def token(monkeypatch):
    program("nginx")
    monkeypatch.setenv("LOFTLINE_TOKEN", TOKEN)


def free_addresses(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return tuple(f"127.0.0.1:{each.getsockname()[1]}" for each in sockets)


def settings(folder, server):
    shards, previous = reshard.read_lists(folder)
    port = int(server.rpartition(":")[2])
    return {"port": port, "token": TOKEN, "shard": server, "shards": shards, "previous_shards": previous}


@contextmanager
def nginx(folder, address):
    """Yields a client of the front."""
    shipped = Path(reshard.__file__).with_name("nginx.conf").read_text()
    (folder / "nginx.conf").write_text(shipped.replace("/tmp/", f"{folder}/").replace("8080", address))
    command = [program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf", "-g", "daemon off;"]
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with (
        subprocess.Popen(command) as process,
        httpx.Client(base_url=f"http://{address}", headers=headers, trust_env=False, timeout=PATIENCE) as http,
    ):

        def is_up():
            assert process.poll() is None
            with suppress(httpx.TransportError):
                return http.get("/healthz").is_success

        try:
            eventually(is_up)
            yield http
        finally:
            process.terminate()


def listed(http):
    """The names that each shard holds."""
    return [{m["name"] for m in http.get(f"{path}/v1/models").json()["models"]} for path in http.get("/shards").json()]


def test_the_ring_is_nginxs(tmp_path):
    front, *addresses = free_addresses(8)
    servers = [f"127.1:{address.rpartition(':')[2]}" for address in addresses[:3]] + addresses[3:]  # spelling counts
    reshard.write_lists(tmp_path, servers)
    with (tmp_path / "shards.conf").open("a") as conf:
        for address, server in zip(addresses, servers, strict=True):
            conf.write(f"server {{ listen {address}; return 200 {server}; }}\n")
    ring = Ring(servers)
    with nginx(tmp_path, front) as http:
        routed = [http.get(f"/v1/models/{name}/jacobian?a=1").text for name in NAMES[:1000]]
        assert routed == [ring.owner(name) for name in NAMES[:1000]]
        assert http.get("/v1/models/wing%2D7").text == ring.owner("wing-7")
    assert len(Counter(routed)) == len(servers)


def test_a_killed_shard_is_not_stood_in_for_and_loses_nothing(tmp_path):
    front, *servers = free_addresses(4)
    reshard.write_lists(tmp_path, servers)
    ring, url, (x, y, t) = Ring(servers), f"http://{front}", samples(200)
    names = [next(name for name in NAMES if ring.owner(name) == server) for server in servers]
    with ExitStack() as stack:

        def start(kind, server):
            return stack.enter_context(kind(tmp_path / server[-5:], **settings(tmp_path, server)))

        replicas = list(map(start, (threaded_server, ServiceProcess, threaded_server), servers))
        http, client = stack.enter_context(nginx(tmp_path, front)), stack.enter_context(Client(url))
        links = [stack.enter_context(connect(url, name, SPEC, timeout=PATIENCE)) for name in names]
        for link in links:
            link.send(x[:100], y[:100], t[:100])
            link.flush()
        assert listed(http) == [{name} for name in names]
        with pytest.raises(Rejected, match="this is a fleet"):
            client.models()
        assert http.get("/shards/1/metrics", headers={"Authorization": ""}).status_code == 401
        assert client.evaluate(names[0], np.zeros((60_000, 2))).value.shape == (60_000, 2)  # past nginx's usual 1 MB

        replicas[1].kill()
        for link in links:
            link.send(x[100:], y[100:], t[100:])
        for _ in range(5):
            with pytest.raises(ServiceError, match="the shard did not answer") as refused:
                client.create(names[1], SPEC)
            assert refused.value.status == 503
        assert http.put(f"/shards/0/v1/models/{names[1]}", json=SPEC).status_code == 421
        for link in links[::2]:
            link.flush()
        assert np.isfinite(links[1].latest(x[0]).jacobian).all()

        start(ServiceProcess, servers[1])
        links[1].flush()
        assert [client.status(name).learnt for name in names] == [200] * 3
        assert listed(http) == [{name} for name in names]
        for link in links:
            link.close()


@pytest.mark.parametrize(("before", "after"), [(2, 3), (3, 2)])
def test_models_move_when_the_number_of_shards_changes(tmp_path, before, after):
    front, *servers = free_addresses(4)
    old, new, url, (x, y, t) = Ring(servers[:before]), Ring(servers[:after]), f"http://{front}", samples(200)
    moving, staying = (next(n for n in NAMES if (old.owner(n) == new.owner(n)) == same) for same in (False, True))

    @contextmanager
    def fleet():
        with ExitStack() as stack:
            for server in max(reshard.read_lists(tmp_path), key=len):
                stack.enter_context(threaded_server(tmp_path / server[-5:], **settings(tmp_path, server)))
            yield stack.enter_context(nginx(tmp_path, front)), stack.enter_context(Client(url))

    reshard.write_lists(tmp_path, servers[:before])
    with ExitStack() as links:
        with fleet() as (http, client):
            client.create(staying, SPEC)
            link = links.enter_context(connect(url, moving, SPEC, timeout=PATIENCE))
            link.send(x[:100], y[:100], t[:100])
            link.flush()
            reshard.begin(tmp_path, servers[:after])
            with pytest.raises(InputError, match="Wait until nginx has the new list"):
                reshard.finish(tmp_path, url)
            assert client.status(moving).samples == 100
        with pytest.raises(InputError, match="finish it first"):
            reshard.begin(tmp_path, servers)
        link.send(x[100:], y[100:], t[100:])
        with fleet() as (http, client):
            with pytest.raises(Rejected, match="models are being moved"):
                connect(url, moving, SPEC)
            assert reshard.finish(tmp_path, url) == [moving]
            link.close()
    with fleet() as (http, client):
        assert listed(http) == [{n for n in (moving, staying) if new.owner(n) == s} for s in servers[:after]]
        assert (client.status(moving).identity, client.status(moving).learnt) == (link.identity, 200)
