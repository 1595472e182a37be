import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from numba.core.dispatcher import Dispatcher

from loftline_client import Client, connect
from tests.serving import SPEC, samples, threaded_server

CONDITIONED = {
    "conditioning": {"cutoff_hz": 20},
    "inputs": {"a": {"range": [-1, 1], "degree": 5}, "u": {"range": [-1, 1], "control": True, "lag": 0.05}},
    "outputs": {"y": {"formula": "s(a, u, cells=1)", "differentiate": True}, "z": "u*s(a)"},
}
LARGE = {**SPEC, "outputs": {"y": "s(a, u, cells=200)", "z": "a"}}


def kernels_loaded_after_ready(folder):
    late = []
    with threaded_server(folder / "data") as server, Client(server.url) as client:
        add = Dispatcher.add_overload
        Dispatcher.add_overload = lambda self, result: (late.append(self.py_func.__qualname__), add(self, result))
        for name, spec in {"plain": SPEC, "conditioned": CONDITIONED, "large": LARGE}.items():
            x, y, t = samples(700)
            with connect(server.url, name, spec) as link:
                link.step(x[0], y[0], t[0])
                link.step(x[1:50].astype(np.float32), y[1:50], t[1:50])
                link.flush()
            client.learn(name, x[50:], y[50:], t[50:])
            client.learn(name, *samples(100, gain=-2, start=7))
            client.checkpoint(name, "one")
            client.rollback(name, "one")
            client.assess(name, x)
            client.assess(name, x[0])
            client.coverage(name, "a", "u")
            client.frontier(name)
            client.download(name, folder / "file")
            client.upload(name, folder / "file", replace=True)
    return late


def test_a_ready_server_compiles_and_loads_no_kernel(tmp_path):
    # A new process, because other tests have loaded kernels into this one.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(kernels_loaded_after_ready, tmp_path).result() == []
