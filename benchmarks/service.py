"""The service beside a bare FastAPI echo: round trips, model age, a fleet, REST, start-up and isolation.

Storage is on, every reply carries its assessment, and the samples are an F-16 sortie.
"""

import multiprocessing
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial

import httpx
import msgspec
import numpy as np

import loftline
from benchmarks import echo, sorties
from benchmarks.options import is_quick
from benchmarks.timing import print_table
from loftline import wire
from loftline_client import Client, connect
from loftline_service.launch import ServiceProcess, local_service

AIRCRAFT, FLEET_PROCESSES = 32, 4
BATCH_ROWS = 30_000
LEAD_SECONDS = 2.0  # for every process of a fleet to be connected before any starts
HEADER = ("Work", "Loftline", "Peer", "Ratio", "Target")


def paced(call, rows, hertz):
    """The seconds that each call takes, when they start on a steady beat."""
    times, start = [], time.perf_counter()
    for count, row in enumerate(rows):
        time.sleep(max(0.0, start + count / hertz - time.perf_counter()))
        began = time.perf_counter()
        call(*row)
        times.append(time.perf_counter() - began)
    return times


def frames(rows):
    """What a link would send for these rows, as arguments for an echo."""
    steps = (wire.Step(x.tobytes(), y.tobytes(), np.float64(t).tobytes(), 1) for x, y, t in rows)
    return [(msgspec.msgpack.encode(step),) for step in steps]


def compare(work, ours, theirs, percentile, target):
    own, peer = (1e6 * np.percentile(times, percentile) for times in (ours, theirs))
    return f"{work}, p{percentile}", f"{own:,.0f} µs", f"{peer:,.0f} µs", f"{own / peer:.2f}", target


def round_trip(url, echo_url, rows, rounds):
    ours, lean, default = [], [], []
    with connect(url, "f16", sorties.SPEC) as link, echo.lean_client(echo_url) as a, echo.default_client(echo_url) as b:
        size = len(rows) // (rounds + 1)
        for start in range(0, (rounds + 1) * size, size):
            part = rows[start : start + size]
            ours.append(paced(link.step, part, 1000))
            link.flush()
            lean.append(paced(a, frames(part), 1000))
            default.append(paced(b, frames(part), 1000))
        (message,) = frames(part)[0]
        assert a(message) == b(message) == message and link.learnt == link.sent
        with Client(url) as client:
            np.testing.assert_array_equal(link.step(rows[0][0]).jacobian, client.evaluate("f16", rows[0][0]).jacobian)
    yield compare("`link.step` at 1 kHz", ours[1:], lean[1:], 50, "≤ 1.5")
    yield compare("`link.step` at 1 kHz", ours[1:], lean[1:], 99, "≤ 2")
    yield compare("The same, against an echo at the defaults", ours[1:], default[1:], 50, "< 1")


def model_age(url, rows):
    """At each reply: how long ago the newest sample in its version was sent."""
    sent, ages = [], []
    with connect(url, "age", sorties.SPEC) as link:

        def step(*row):
            sent.append(time.perf_counter())
            link.step(*row)
            ages.append(time.perf_counter() - sent[max(link.learnt - 1, 0)])

        paced(step, rows, 100)
    yield "Age of the served model at 100 Hz, p99", f"{1e3 * np.percentile(ages, 99):.0f} ms", "", "", "< 50 ms"


def squadron(url, is_echo, start, rows, index):
    """One process's share of a fleet, taking turns. Returns the round trips, and how far behind it ended."""
    with ExitStack() as stack:
        names = [f"fleet-{k}" for k in range(index, AIRCRAFT, FLEET_PROCESSES)]
        links = [stack.enter_context(echo.lean_client(url) if is_echo else connect(url, name)) for name in names]
        calls = links if is_echo else [link.step for link in links]
        turns = [(call, row) for row in (frames(rows) if is_echo else rows) for call in calls]
        time.sleep(max(0.0, start + index / (100 * AIRCRAFT) - time.time()))
        began = time.perf_counter()
        times = paced(lambda call, row: call(*row), turns, 100 * len(calls))
        late = max(0.0, time.perf_counter() - began - len(rows) / 100)
        return times, late + (0 if is_echo else max(link.sent - link.learnt for link in links) / 100)


def with_reversed_aileron(rows):
    x = np.array([row[0] for row in rows])
    changes = sorties.truth(x, (-1, 1, 1)) - sorties.truth(x)
    return [(x, y + change, t) for (x, y, t), change in zip(rows, changes, strict=True)]


def fleet(url, echo_url, rows, rounds):
    """In the last round, the ailerons of half the aircraft have reversed."""
    with Client(url) as client:
        for k in range(AIRCRAFT):
            client.create(f"fleet-{k}", sorties.SPEC)
        times, behind, size = defaultdict(list), 0.0, len(rows) // (rounds + 2)
        with ProcessPoolExecutor(FLEET_PROCESSES, multiprocessing.get_context("spawn")) as pool:
            for start in range(0, (rounds + 2) * size, size):
                part, failing = rows[start : start + size], start == (rounds + 1) * size
                parts = [part, with_reversed_aileron(part) if failing else part] * (FLEET_PROCESSES // 2)
                for is_echo, address in enumerate((url, echo_url)):
                    fly = partial(squadron, address, is_echo, time.time() + LEAD_SECONDS)
                    for own, late in pool.map(fly, parts, range(FLEET_PROCESSES)):
                        if start:
                            times[failing, is_echo].extend(own)
                            behind = behind if is_echo else max(behind, late)
        assert {client.status(f"fleet-{k}").samples for k in range(AIRCRAFT)} == {(rounds + 2) * size}
    yield compare(f"{AIRCRAFT} aircraft at 100 Hz", times[False, 0], times[False, 1], 50, "")
    yield compare(f"{AIRCRAFT} aircraft at 100 Hz", times[False, 0], times[False, 1], 99, "≤ 3")
    yield compare("The same, while half of them meet a fault", times[True, 0], times[True, 1], 99, "≤ 3")
    yield "The furthest that any of them ended behind", f"{1e3 * behind:.0f} ms", "", "", "keeps up"


def rest(url, echo_url, rows, rounds):
    points = [dict(zip(sorties.FLIGHT_STATE, x.tolist(), strict=True)) for x, _, _ in rows]
    queries = ["&".join(f"{key}={value}" for key, value in point.items()) for point in points]
    ours, theirs = [], []
    with httpx.Client(trust_env=False) as http:

        def jacobian(query):
            return http.get(f"{url}/v1/models/f16/jacobian?{query}").json()["jacobian"]

        def echoed(point):
            return http.post(f"{echo_url}/echo", json=point).json()

        assert np.shape(jacobian(queries[0])) == (3, 9) and echoed(points[0]) == points[0]
        for _ in range(rounds):
            ours += paced(jacobian, zip(queries), np.inf)
            theirs += paced(echoed, zip(points), np.inf)
    yield compare("REST Jacobian", ours, theirs, 50, "≤ 1.3")


def batches(url, x, rounds):
    """Many rows in one request, against the same model in this process."""
    x = np.resize(x, (BATCH_ROWS, x.shape[1]))
    with Client(url) as client, tempfile.TemporaryDirectory() as folder:
        client.download("f16", path := f"{folder}/f16.loftline")
        local, ours, theirs = loftline.load(path), [], []
        np.testing.assert_allclose(client.evaluate("f16", x).jacobian, local.evaluate(x).jacobian, atol=1e-12)
        for _ in range(4 * rounds):
            ours += paced(client.evaluate, [("f16", x)], np.inf)
            theirs += paced(local.evaluate, [(x,)], np.inf)
    yield compare(f"`Client.evaluate` of {BATCH_ROWS:,} rows, against in process", ours, theirs, 50, "≤ 8")


def create_new_shapes(url):
    with Client(url) as client:
        for dimensions in range(1, 6):
            inputs = {f"x{k}": {"range": [0, 1], "cells": 3, "degree": 2 + dimensions % 3} for k in range(dimensions)}
            client.create(f"shape-{dimensions}", {"inputs": inputs, "outputs": {"y": f"s({', '.join(inputs)})"}})
            client.learn(f"shape-{dimensions}", np.full((10, dimensions), 0.5), np.zeros((10, 1)), wait=True)


def isolation(url, rows):
    """Round trips to one model while another process creates and feeds others."""
    with connect(url, "f16") as link, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(frames, []).result()  # its imports are not the server's doing
        quiet = paced(link.step, rows, 1000)
        job, busy = pool.submit(create_new_shapes, url), []
        while not busy or not job.done():
            busy += paced(link.step, rows[:50], 1000)
        job.result()
    yield compare("`link.step` while models are created, against a quiet server", busy, quiet, 100, "no stall")


def dense_7d(url, rows):
    """One spline of 280,000 parameters, fed at 100 Hz. Its passes run in the background."""
    names = sorties.FLIGHT_STATE[:7]
    inputs = {
        name: {"range": np.array(sorties.SPEC["inputs"][name]["knots"])[[0, -1]].tolist(), "cells": 2} for name in names
    }
    rows = [(x[:7].copy(), y[:1].copy(), t) for x, y, t in rows]
    with connect(url, "dense", {"inputs": inputs, "outputs": {"Cl": f"s({', '.join(names)})"}}) as link:
        asking, behind = paced(link.step, [row[:1] for row in rows[:500]], 100), []
        learning = paced(lambda *row: (link.step(*row), behind.append(link.sent - link.learnt)), rows, 100)
    yield compare("Dense 7-D at 100 Hz, against asking it alone", learning, asking, 50, "")
    yield compare("Dense 7-D at 100 Hz, against asking it alone", learning, asking, 99, "")
    yield "The furthest that it fell behind", f"{10 * max(behind)} ms", "", "", "keeps up"


def start_up(rounds):
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(rounds):
            began = time.perf_counter()
            with ServiceProcess(folder) as service, Client(service.url) as client:
                times.append(time.perf_counter() - began)
                client.create("f16", sorties.SPEC)
    yield "Start to ready, warm cache", f"{np.median(times):.2f} s", "", "", "≤ 3 s"


def main():
    rounds, size = (1, 100) if is_quick(__doc__) else (5, 2000)
    x = sorties.sortie(0, (rounds + 1) * size * sorties.STEP)
    y = sorties.measured(x)
    rows = list(zip(x, y, (sorties.STEP * np.arange(len(x))).tolist(), strict=True))
    with local_service() as url, echo.echo_server() as echo_url:
        table = [
            *round_trip(url, echo_url, rows, rounds),
            *model_age(url, rows[:size]),
            *rest(url, echo_url, rows[: size // 4], rounds),
            *batches(url, x, rounds),
            *isolation(url, rows[:size]),
            *dense_7d(url, rows[: 2 * size]),
            *fleet(url, echo_url, rows[: len(rows) // 4], rounds),
        ]
    print_table("The service", HEADER, [*table, *start_up(rounds)])


if __name__ == "__main__":
    main()
