"""The service with ten times the usual models, and with large REST batches. Needs Linux."""

import tempfile
import time
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

import httpx
import numpy as np

from benchmarks import sorties
from benchmarks.options import is_quick
from benchmarks.service import AIRCRAFT, paced
from benchmarks.soak import read
from benchmarks.timing import alternate, print_table
from loftline_client import Client, connect
from loftline_service.launch import ServiceProcess, local_service

TAUGHT_ROWS, STEPS = 2000, 3000


def many_models(count, x, y):
    names = [f"aircraft-{k}" for k in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        with ServiceProcess(folder) as service, Client(service.url) as client, ExitStack() as stack:
            empty = read(service.url, Path(folder)).memory
            created = paced(client.create, [(name, sorties.SPEC) for name in names], np.inf)
            for name in names:
                client.learn(name, x[:TAUGHT_ROWS], y[:TAUGHT_ROWS], wait=True)
            links = cycle([stack.enter_context(connect(service.url, name)) for name in names])
            rows = TAUGHT_ROWS + np.arange(STEPS) // count
            steps = paced(lambda row: next(links).step(x[row], y[row], row * sorties.STEP), zip(rows), 1000)
            memory = read(service.url, Path(folder)).memory - empty
        began = time.perf_counter()
        with ServiceProcess(folder) as service, Client(service.url) as client:
            restart = time.perf_counter() - began
            assert sum(status.samples for status in client.models()) == count * TAUGHT_ROWS + STEPS
    return count, 1e3 * np.median(created), memory / count, 1e6 * np.median(steps), restart


def batch(client, http, x, y):
    calls = (
        lambda: client.learn("f16", x, y, wait=True),
        lambda: client.evaluate("f16", x),
        lambda: client.assess("f16", x),
        lambda: http.post("/v1/models/f16/evaluate?assess=false", json={"x": x.tolist()}).raise_for_status().json(),
    )
    return f"{len(x):,}", *(1e6 * seconds / len(x) for seconds in alternate(*calls, rounds=3))


def main():
    quick = is_quick(__doc__)
    x = sorties.sortie(0, 60 if quick else 1000)
    y = sorties.measured(x)
    header = "Models", "Create, ms", "MiB a model", "`link.step`, µs", "Restart, s"
    counts = (2,) if quick else (AIRCRAFT, 10 * AIRCRAFT)
    print_table("F-16 models on one server", header, (many_models(count, x, y) for count in counts))
    with local_service() as url, Client(url) as client, httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
        client.create("f16", sorties.SPEC)
        client.learn("f16", x, y, wait=True)
        header = "Rows", "Learn, stored and published", "Evaluate", "Assess", "Evaluate, in JSON"
        sizes = (100,) if quick else (100, 10_000, 100_000)
        print_table("REST batches, in µs a row", header, (batch(client, http, x[:n], y[:n]) for n in sizes))


if __name__ == "__main__":
    main()
