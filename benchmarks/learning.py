"""The speed and memory of learning, and of the calls around it, on one thread."""

import tempfile
import tracemalloc
from itertools import count
from pathlib import Path
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_limits

import loftline
from benchmarks import sorties
from benchmarks.options import is_quick
from benchmarks.rls import spline_rls
from benchmarks.timing import alternate, print_table

NO_POLISH = {"learning": {"polish": False}}


def dense(rank, cells, **axis):
    names = "abcdefg"[:rank]
    inputs = {name: {"range": [0, 1], "cells": cells} | axis for name in names}
    return {"inputs": inputs, "outputs": {"y": f"s({', '.join(names)})"}}


def scattered(rank, rows):
    rng = np.random.default_rng(rank)
    x = rng.random((rows, rank))
    return x, np.sin(3 * x).prod(axis=1, keepdims=True) + 0.01 * rng.standard_normal((rows, 1))


def taught(estimator, x, y, call):
    for row in range(0, len(x), call):
        estimator.learn(x[row : row + call], y[row : row + call])
    return estimator


def throughput(x, y, rounds):
    rows = []
    for call in (1, 10, 1000):
        # RLS is quickest in blocks of a few dozen rows, and is given those when it has the choice.
        runs = [
            lambda call=call: taught(loftline.Model(sorties.SPEC), x, y, call),
            lambda call=call: taught(loftline.Model(sorties.SPEC | NO_POLISH), x, y, call),
            lambda call=call: taught(spline_rls(sorties.SPEC), x[: 3000 * call], y[: 3000 * call], min(call, 40)),
        ]
        ours, unpolished, rls = np.array([len(x), len(x), len(x[: 3000 * call])]) / alternate(*runs, rounds=rounds)
        rows.append([call, f"{ours:,.0f}", f"{unpolished:,.0f}", f"{rls:,.0f}", float(ours / rls)])
    header = "Rows a call", "Loftline", "No polish", "Spline RLS", "Loftline over RLS"
    print_table("Samples a second over one F-16 sortie, from a cold model", header, rows)


def sample_to_version(rounds):
    def one_sample(rank, cells):
        x, y = scattered(rank, 2000 + 1000 * (rounds + 1))
        model, rows = taught(loftline.Model(dense(rank, cells)), x[:2000], y[:2000], 100), count(2000)
        return lambda: model.learn(x[row := next(rows)], y[row])

    rows = []
    for rank, small, large in [(2, 4, 128), (2, 20, 640), (3, 2, 20), (3, 6, 60)]:
        times = alternate(one_sample(rank, small), one_sample(rank, large), rounds=rounds, repeats=1000)
        rows.append([f"{rank}-D, {small} and {large} cells an axis", *(1e6 * t for t in times), times[1] / times[0]])
    print_table(
        "One scattered sample to a published version, mean µs", ["Model", "Small", "1,000 times", "Ratio"], rows
    )


def fault_in_a_wide_model(rounds, width=64):
    names, rng = [f"u{k}" for k in range(width)], np.random.default_rng(0)
    inputs = {name: {"range": [-1, 1], "control": True} for name in names}
    spec = {"inputs": inputs, "outputs": {f"y{k}": " + ".join(names) for k in range(width)}}
    x, slopes = rng.uniform(-1, 1, (1600, width)), rng.normal(size=(width, width))
    y = x * np.where(np.arange(len(x))[:, None] >= 1300, np.r_[-1, np.ones(width - 1)], 1) @ slopes
    y, times = y + 0.1 * rng.normal(size=y.shape), []
    for _ in range(rounds):
        model = taught(loftline.Model(spec), x[:1000], y[:1000], 1000)
        marks = [perf_counter()]
        for rows in (slice(1000, 1300), slice(1300, 1600)):
            taught(model, x[rows], y[rows], 10)
            marks.append(perf_counter())
        assert [event.control for event in model.events] == ["u0"]
        times.append(1e3 * np.diff(marks) / 300)
    header = "Over 3 s before it", "Over 3 s after it"
    print_table(f"A reversed control of {width}, in {width} linear outputs: ms a sample", header, [np.median(times, 0)])


def other_calls(x, y, rounds):
    uneven = dense(3, 8)
    uneven["inputs"] = {name: {"knots": np.linspace(0, 1, 9) ** 2} for name in uneven["inputs"]}
    cases = {"F-16": (sorties.SPEC, x, y), "F-16, ten sorties": (sorties.SPEC, *(np.tile(a, (10, 1)) for a in (x, y)))}
    for name, spec in {
        "3-D, 4 cells": dense(3, 4),
        "3-D, 8 cells": dense(3, 8),
        "3-D, 8 uneven cells": uneven,
        "3-D, 8 cells, degree 5": dense(3, 8, degree=5, continuity=2),
        "3-D, 18 cells": dense(3, 18),
        "5-D, 4 cells": dense(5, 4),
    }.items():
        cases[name] = spec, *scattered(len(spec["inputs"]), min(len(x), 10_000))
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (spec, x, y) in cases.items():
            rows.append([name, *_measure(spec, x, y, Path(folder, "model"), rounds)])
    header = "Model", "Learn, µs a row", "Assess one, µs", "Save, ms", "Load, ms", "Peak memory, MB", "Coefficients, MB"
    print_table("Other calls", header, rows)


def _measure(spec, x, y, path, rounds):
    tracemalloc.start()
    model = taught(loftline.Model(spec), x, y, 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (learn,) = alternate(lambda: taught(loftline.Model(spec), x, y, 1000), rounds=1)
    (assess,) = alternate(lambda: model.assess(x[-1]), rounds=rounds, repeats=200)
    save, load = alternate(lambda: model.save(path), lambda: loftline.load(path), rounds=rounds)
    return 1e6 * learn / len(x), 1e6 * assess, 1e3 * save, 1e3 * load, peak / 1e6, 8e-6 * model.spec.local_coefficients


def main():
    seconds, rounds = (20, 1) if is_quick(__doc__, "a short sortie and one round") else (600, 3)
    x = sorties.sortie(0, seconds)
    y = sorties.measured(x)
    with threadpool_limits(1):
        throughput(x, y, rounds)
        sample_to_version(rounds)
        fault_in_a_wide_model(rounds)
        other_calls(x, y, rounds)


if __name__ == "__main__":
    main()
