"""Run a server for twenty minutes, and check that its memory, descriptors and disk stop growing. Needs Linux.

Two F-16 models each get 100 samples a second over a link, which is replaced now and then. Once a second a visitor
makes a model, feeds, copies and deletes it, reads the others, and sends a bad request.
"""

import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import kills, sorties
from benchmarks.options import is_quick
from benchmarks.timing import print_table
from loftline_client import Client, Rejected, connect
from loftline_service.launch import ServiceProcess

FLYING = ("first", "second")
RATE = round(1 / sorties.STEP)
LINK_SECONDS = 3
EARLIER_STREAMS = 1000  # more than an F-16 model remembers, so that each new link must displace one
PERIODS = 10
MIB = 1 << 20
GROWTH_ALLOWED = 0.02  # of memory, over the second half: the first fills stores and caches
DESCRIPTORS_ALLOWED = 4  # the same; a save, or a connection that is closing, holds a few


class Reading(NamedTuple):
    memory: float  # resident, MiB
    descriptors: float
    disk: float  # MiB


def read(url, data):
    families = text_string_to_metric_families(httpx.get(f"{url}/metrics", trust_env=False, timeout=60).text)
    values = {sample.name: sample.value for family in families for sample in family.samples}
    assert not values["loftline_worker_failures_total"], "a worker failed"
    disk = 0
    for path in data.rglob("*"):
        with suppress(FileNotFoundError):
            disk += path.stat().st_size
    return Reading(values["process_resident_memory_bytes"] / MIB, values["process_open_fds"], disk / MIB)


def visit(url, second, copy):
    name = f"visitor-{second}"
    with Client(url) as client:
        client.create(name, kills.SPEC)
        client.learn(name, *kills.rows(second, 20), wait=True)
        client.checkpoint(name, "kept")
        client.download(name, copy)
        client.upload(name, copy, replace=True)
        with suppress(Rejected):
            client.learn(name, [[np.nan, 0]], [[0]])
        client.delete(name)
        client.models()
        client.coverage(FLYING[second % 2], *sorties.FLIGHT_STATE[:2])


def soak(seconds, paced=True, visitor=visit, earlier_streams=0):
    """A reading for each second of flight, which takes that long only if it is `paced`."""
    x = sorties.sortie(0, min(max(seconds, 30), 600))
    y = sorties.truth(x)
    noise, rng, readings = 0.02 * y.std(0), np.random.default_rng(0), []
    with (
        tempfile.TemporaryDirectory() as folder,
        ServiceProcess(data := Path(folder, "data")) as service,
        Client(service.url) as client,
        ExitStack() as open_links,
    ):
        for name in FLYING:
            client.create(name, sorties.SPEC)
            for number in range(earlier_streams):
                client.learn(name, x[:1], y[:1], [0.0], stream=f"earlier-{number}")
        start = time.monotonic()
        for second in range(seconds):
            if second % LINK_SECONDS == 0:
                open_links.close()
                links = [open_links.enter_context(connect(service.url, n, sorties.SPEC, timeout=60)) for n in FLYING]
            for sample in range(second * RATE, (second + 1) * RATE):
                if paced:
                    time.sleep(max(0, start + sample / RATE - time.monotonic()))
                for link in links:
                    link.step(x[sample % len(x)], rng.normal(y[sample % len(x)], noise), sample / RATE)
            visitor(service.url, second, Path(folder, "copy"))
            readings.append(read(service.url, data))
        for link in links:
            link.flush()
        assert [client.status(name).learnt for name in FLYING] == [seconds * RATE + earlier_streams] * len(FLYING)
    return readings


def leaks(before, after):
    """By how much each thing that should be flat grew between two readings, if it did."""
    allowed = {"memory": GROWTH_ALLOWED * before.memory, "descriptors": DESCRIPTORS_ALLOWED}
    growth = {name: getattr(after, name) - getattr(before, name) for name in allowed}
    return {name: grown for name, grown in growth.items() if grown > allowed[name]}


def main():
    quick = is_quick(__doc__, "20 seconds, with no verdict")
    seconds = 20 if quick else 1200
    readings, length = soak(seconds, earlier_streams=0 if quick else EARLIER_STREAMS), seconds // PERIODS
    periods = [Reading(*map(median, zip(*readings[k : k + length], strict=True))) for k in range(0, seconds, length)]
    rows = [(f"{(k + 1) * length}", *(f"{value:.1f}" for value in period)) for k, period in enumerate(periods)]
    print_table("Medians of each period", ("Up to second", "Memory, MiB", "Descriptors", "Disk, MiB"), rows)
    growth = periods[-1].memory / periods[PERIODS // 2 - 1].memory - 1
    print(f"\nPeak memory {max(readings).memory:.1f} MiB. Growth over the second half: {growth:+.1%}.")
    if not quick and (found := leaks(periods[PERIODS // 2 - 1], periods[-1])):
        raise SystemExit(f"not flat: {', '.join(found)}")


if __name__ == "__main__":
    main()
