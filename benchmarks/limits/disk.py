"""A disk that fills up under a server, and then has room again."""

import errno
import resource
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.fuzz.plants import PLAIN, flight
from benchmarks.fuzz.target import HANG_SECONDS, MIB
from loftline_client import ServiceError, connect

ROWS = 100
MOST_BATCHES = 2000  # that may still fit in the log's own free pages
LARGEST_DISK = 256 * MIB


@contextmanager
def file_size_limit(target):
    """Writes fail as on a full disk, and this needs no privilege."""
    usual = resource.prlimit(target.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(target.pid, resource.RLIMIT_FSIZE, (4096, usual[1]))
    try:
        yield
    finally:
        resource.prlimit(target.pid, resource.RLIMIT_FSIZE, usual)


@contextmanager
def ballast(folder):
    path = Path(folder, "ballast")
    try:
        with path.open("xb", buffering=0) as file:
            try:
                for _ in range(LARGEST_DISK // MIB):
                    file.write(bytes(MIB))
                raise AssertionError(f"{folder} has more than {LARGEST_DISK // MIB} MiB free")
            except OSError as error:
                assert error.errno == errno.ENOSPC
        yield
    finally:
        path.unlink()


def full_disk(target, filled):
    """While `filled` is entered, changes get 507 and queries go on. Afterwards each sample is there once."""
    with target.name() as name, connect(target.service.url, name, PLAIN, timeout=HANG_SECONDS) as link:
        rows, batches = flight(target.read("GET", f"{name}/spec"), 0, ROWS, ROWS), 0
        file = target.ask("GET", f"{name}/file").content

        def post():
            body = {key: values.tolist() for key, values in rows.items()} | {"stream": "s", "seq": 1 + batches * ROWS}
            return target.http.post(f"/v1/models/{name}/samples", json=body)

        with filled:
            while (reply := post()).is_success:
                batches += 1
                assert batches < MOST_BATCHES
            assert reply.status_code == 507 and "full" in reply.text, reply.text
            link.send(**rows)
            try:
                link.flush()
                raise AssertionError("a link's samples were acknowledged on a full disk")
            except ServiceError as error:
                assert error.status == 507
            target.ask("PUT", "another", PLAIN, 507)
            target.ask("PUT", "another/file", file, 507)
            target.require_finite(name, rows["x"])
            assert link.step(rows["x"][0]).value.shape == (2,)
        deadline = time.monotonic() + HANG_SECONDS
        while link.stored < ROWS:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        assert post().json()["accepted"] == ROWS
        target.ask("GET", "another", expect=404)
        target.require_loadable(name)
        assert target.read("GET", name)["learnt"] == (batches + 2) * ROWS
    target.errors()  # it has rightly logged the failed writes
