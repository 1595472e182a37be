"""Kill the server with SIGKILL at random moments under load, and check that nothing acknowledged is lost or doubled.

Two links and one REST sender each feed a model of their own, without pause. After every restart, each model must hold
at least what was acknowledged before the kill. At the end it must hold exactly what was sent, and the REST sender's
model, which also gets commands, must equal one that learnt the same rows in this process.
"""

import logging
import random
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

import loftline
from benchmarks.options import quick_parser
from benchmarks.timing import print_table
from loftline_client import Backlog, Client, Disconnected, ServiceError, connect
from loftline_service.launch import ServiceProcess

SPEC = {"inputs": {"a": {"range": [-1, 1]}, "u": {"range": [-1, 1], "control": True}}, "outputs": {"y": "s(a) + u"}}
CHECKPOINT_ROWS = 200  # so that kills land in checkpoints too
BATCH = 25  # rows in a REST request
LINK_ROWS = {"single": 1, "blocks": 3}  # in each `send`, by model
LIFE_SECONDS = (0.3, 1.5)  # of a server: long enough for several commits
PATIENCE_SECONDS = 600  # room for a first compile
RETRY_SECONDS = 0.05


class Outcome(NamedTuple):
    samples: int
    cut_off: int  # samples that were sent but not acknowledged at a kill


def rows(first, count):
    """The same rows for the same sequence numbers."""
    k = np.arange(first, first + count, dtype=float)
    x = np.c_[np.sin(0.37 * k), np.sin(1.13 * k)]
    return x, (x[:, 0] ** 2 + 2 * x[:, 1] + 0.05 * np.sin(k * k))[:, None], 0.01 * k


def command_after(sent):
    """The REST sender's model is frozen for one batch in ten."""
    return {0: "freeze", BATCH: "resume"}.get(sent % (10 * BATCH))


def stream(link, size, stop):
    while not stop.wait(0.002):
        with suppress(Backlog):
            link.send(*rows(link.sent + 1, size))
    link.flush(PATIENCE_SECONDS)


class Poster:
    def __init__(self, client):
        self.client, self.stored = client, 0

    def run(self, stop):
        while not stop.is_set():
            batch = rows(self.stored + 1, BATCH)
            self._insist(self.client.learn, "rest", *batch, stream="rest", seq=self.stored + 1, wait=True)
            self.stored += BATCH
            if command := command_after(self.stored):
                self._insist(getattr(self.client, command), "rest")

    def _insist(self, call, *arguments, **options):
        for _ in range(round(PATIENCE_SECONDS / RETRY_SECONDS)):
            try:
                return call(*arguments, **options)
            except (Disconnected, ServiceError) as error:
                if getattr(error, "status", 503) != 503:
                    raise
            time.sleep(RETRY_SECONDS)
        raise TimeoutError(f"the server was away for {PATIENCE_SECONDS} s")

    def reference(self):
        model = loftline.Model(SPEC)
        for first in range(0, self.stored, BATCH):
            model.learn(*rows(first + 1, BATCH), stream="rest")
            if command := command_after(first + BATCH):
                getattr(model, command)()
        return model


def run(kills, seed):
    chance, stop, cut_off = random.Random(seed), threading.Event(), 0
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        service = ServiceProcess(folder / "data", checkpoint_rows=CHECKPOINT_ROWS)
        stack.callback(lambda: service.stop())
        client = stack.enter_context(Client(service.url))
        client.create("rest", SPEC)
        senders = {name: stack.enter_context(connect(service.url, name, SPEC)) for name in LINK_ROWS}
        senders["rest"] = poster = Poster(client)
        pool = stack.enter_context(ThreadPoolExecutor(3))
        stack.callback(stop.set)
        jobs = [pool.submit(stream, senders[name], size, stop) for name, size in LINK_ROWS.items()]
        jobs.append(pool.submit(poster.run, stop))
        for _ in range(kills):
            while not all(senders[name].connected for name in LINK_ROWS):
                assert not any(job.done() for job in jobs), [job.exception() for job in jobs if job.done()]
                time.sleep(0.01)
            time.sleep(chance.uniform(*LIFE_SECONDS))
            service.kill()
            acknowledged = {name: sender.stored for name, sender in senders.items()}
            cut_off += sum(senders[name].sent - acknowledged[name] for name in LINK_ROWS)
            # A sender drops what was acknowledged, so it could not make good a loss: the final counts would show it.
            service = ServiceProcess(folder / "data", checkpoint_rows=CHECKPOINT_ROWS, port=service.port)
            for name, count in acknowledged.items():
                assert client.status(name).stored >= count, f"{name} lost acknowledged samples"
        stop.set()
        for job in jobs:
            job.result()
        for name, sender in senders.items():
            client.download(name, folder / name)
            sent = getattr(sender, "sent", sender.stored)
            assert client.status(name).samples == sent, f"{name} does not hold exactly what was sent"
            assert name == "rest" or loftline.load(folder / name).samples == sent, f"{name} learnt another number"
        points = rows(1, 50)[0]
        served, expected = (model.evaluate(points) for model in (loftline.load(folder / "rest"), poster.reference()))
        np.testing.assert_allclose(served.jacobian, expected.jacobian, atol=1e-9)
        assert not list(folder.glob("data/models/*/*.damaged")), "a kill damaged a checkpoint"
        return Outcome(sum(sender.stored for sender in senders.values()), cut_off)


def main():
    parser = quick_parser(__doc__, "3 kills instead of 200")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.getLogger("loftline.client").setLevel(logging.ERROR)  # each link warns at each kill
    kills = 3 if options.quick else 200
    outcome = run(kills, options.seed)
    row = kills, f"{outcome.samples:,}", f"{outcome.cut_off:,}", "every sample held exactly once"
    print_table("Kills under load", ("Kills", "Samples", "Unacknowledged at a kill", "Result"), [row])


if __name__ == "__main__":
    main()
