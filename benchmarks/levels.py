"""The two levels: error and cost against a spline's size, what each level adds, and the cost of a fault."""

import time
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.interpolate import RegularGridInterpolator
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

import loftline
from benchmarks.accuracy import CALL, SECOND, flown, fly, healthy, matrices, own_axes
from benchmarks.errors import rms
from benchmarks.learning import dense, scattered
from benchmarks.options import is_quick
from benchmarks.signals import wander
from benchmarks.sorties import SPEC
from benchmarks.t2 import T2_FILE, t2_tables
from benchmarks.timing import alternate, print_table
from loftline.basis.layout import Layout
from loftline.dab import Smoother
from loftline.learn.detail.background import Background

DATA = Path(__file__).parents[2] / "shared" / "data"
ROWS = 300 * SECOND
TIMES = np.arange(ROWS) / SECOND
GRIDS = (2, 1), (4, 2), (8, 4), (12, 6), (24, 12), (48, 24), (96, 48), (184, 92)  # cells in alpha and beta
_LATERAL = "s(alpha, beta, mach, da, dr, cells=(4, 2, 3, 1, 1)) + phat*s(alpha) + rhat*s(alpha)"
DENSE = {"Cl": _LATERAL, "Cm": "s(alpha, beta, mach, qhat, de, cells=(4, 2, 3, 1, 3))", "Cn": _LATERAL}
LEVELS = {
    "Coarse level alone": ({}, lambda: mock.patch("loftline.learn.samples.store_capacity", lambda _: 0)),
    "ADAM and DAB alone": ({"learning": {"polish": False}}, nullcontext),
    "Both": ({}, nullcontext),
}


def refined(alpha, beta):
    inputs = dict(SPEC["inputs"])
    for name, cells in (("alpha", alpha), ("beta", beta)):
        knots = inputs[name]["knots"]
        inputs[name] = inputs[name] | {"knots": np.linspace(knots[0], knots[-1], cells + 1).tolist()}
    return SPEC | {"inputs": inputs}


def parameters(spec):
    """Of the first output."""
    return Layout(loftline.read_spec(spec)).spans[0].stop


def sortie_errors(spec, seed):
    """The worst axis in flight and on the next sortie, the µs a sample, and the events."""
    (x, clean, noise), model = (array[:ROWS] for array in flown(seed)), loftline.Model(spec)
    true, later, start = own_axes(healthy(seed)[: ROWS // CALL]), own_axes(healthy(seed + 1)), time.perf_counter()
    served = own_axes(fly(model, x, clean + noise)[1])
    cost = 1e6 * (time.perf_counter() - start) / ROWS
    live = rms((served - true)[10 * SECOND // CALL :]) / rms(true)
    frozen = rms(own_axes(matrices(model, flown(seed + 1)[0][::CALL])) - later) / rms(later)
    return live.max(), frozen.max(), cost, len(model.events)


def sweep(seeds, grids):
    rows, specs = [], {f"{alpha} x {beta}": refined(alpha, beta) for alpha, beta in grids}
    for name, spec in (specs | {"Dense in 5-D": SPEC | {"outputs": DENSE}}).items():
        scores = np.array([sortie_errors(spec, seed) for seed in seeds])
        errors = (f"{np.median(column):.3f} ({column.max():.3f})" for column in scores.T[:2])
        rows.append([name, f"{parameters(spec):,}", *errors, float(np.median(scores[:, 2])), int(scores[:, 3].sum())])
    header = "Cells in alpha and beta", "Cl's parameters", "In flight", "Next sortie", "µs a sample", "Events"
    print_table(f"Worst axis over 300 s. Median (largest) of {len(seeds)} seeds", header, rows)


def copies_of_cl(spec, count):
    return spec | {"outputs": {f"Cl{number}": spec["outputs"]["Cl"] for number in range(count)}}


def by_outputs():
    (x, clean, noise), rows = (array[:ROWS] for array in flown(0)), []
    for count in (1, 2, 4, 8):
        model, start = loftline.Model(copies_of_cl(refined(12, 6), count)), time.perf_counter()
        model.learn(x, (clean + noise)[:, [0] * count])
        cost, true = 1e6 * (time.perf_counter() - start) / ROWS, healthy(1)[:, 0, 0]
        errors = rms(matrices(model, flown(1)[0][::CALL])[:, :, 0] - true[:, None]) / rms(true)
        rows.append([count, float(errors.max()), cost])
    print_table("Copies of Cl on 12 x 6 cells", ["Outputs", "Worst error on the next sortie", "µs a sample"], rows)


def after_a_fault(seeds):
    """Four outputs of about 1,300 parameters, with a spline in the control, which reverses as the shape changes."""
    inputs = {name: {"range": [-1, 1], "cells": 17, "control": name == "u"} for name in "au"}
    slowest = []
    for seed in seeds:
        model = loftline.Model({"inputs": inputs, "outputs": dict.fromkeys("klmn", "s(a, u)")})
        x = wander(np.random.default_rng(seed), TIMES[:9000], (0.1, 0.3))
        (a, u), broken = x.T, np.arange(9000) >= 6000
        y = np.sin(2 * a) + np.exp(np.where(broken, -u, u)) + broken * np.cos(3 * a)
        y, times = y[:, None] + 0.03 * np.random.default_rng(seed).normal(size=(len(y), 4)), []
        for row in range(0, len(y), CALL):
            start = time.perf_counter()
            model.learn(x[row : row + CALL], y[row : row + CALL])
            times.append(time.perf_counter() - start)
        assert model.events
        slowest.append(1e3 * max(times[6000 // CALL :]))
    print_table("The slowest call of ten rows after a fault", ["Seed", "ms"], zip(seeds, slowest, strict=True))


def overlap(rows):
    """How much of its passes' time a dense 7-D spline's learner spends waiting for them."""
    model, (x, y), spent = loftline.Model(dense(7, 2)), scattered(7, rows), {"wait": 0.0, "pass": 0.0}

    def timed(name, call):
        def run(*arguments):
            start = time.perf_counter()
            result = call(*arguments)
            spent[name] += time.perf_counter() - start
            return result

        return run

    start = Smoother.start
    with (
        mock.patch.object(Smoother, "start", lambda pool, job: start(pool, timed("pass", job))),
        mock.patch.object(Background, "correction", timed("wait", Background.correction)),
    ):
        (seconds,) = alternate(lambda: model.learn(x, y), rounds=1)
    header = "Learning, µs a sample", "Passes, s", "Waited for them, s"
    print_table("A dense 7-D spline", header, [[1e6 * seconds / rows, spent["pass"], spent["wait"]]])


def stall(seeds):
    """CX, Cl and Cm of NASA's T-2."""
    table = t2_tables(DATA)["C6_bas"]
    truth = RegularGridInterpolator((table.alpha.astype(float), table.beta.astype(float)), table.data[..., [0, 3, 4]])
    inputs = {"alpha": {"range": [-5, 85], "cells": 45}, "beta": {"range": [-20, 20], "cells": 10}}
    spec, step, rows = {"inputs": inputs, "outputs": dict.fromkeys(("CX", "Cl", "Cm"), "s(alpha, beta)")}, [1e-4, 0], []
    for name, (learning, setting) in LEVELS.items():
        scores = []
        for seed in seeds:
            generators = map(np.random.default_rng, (seed, seed + 100))
            x, later = ([40, 0] + wander(rng, TIMES, (0.04, 0.08)) * [44.9, 19.9] for rng in generators)
            clean, slope = truth(x), (truth(later + step) - truth(later - step)) / (2 * step[0])
            with setting():
                model = loftline.Model(spec | learning)
            model.learn(x, clean + 0.05 * clean.std(axis=0) * np.random.default_rng(seed).normal(size=clean.shape))
            found = model.evaluate(later)
            errors = (
                rms(found.value - truth(later)) / clean.std(axis=0),
                rms(found.jacobian[..., 0] - slope) / rms(slope),
            )
            scores.append([*gmean(errors, axis=1), len(model.events)])
        rows.append([name, *np.median(scores, axis=0)[:2].tolist(), int(np.sum(scores, axis=0)[2])])
    print_table(
        f"The T-2 through its stall. Median of {len(seeds)} seeds", ["", "Value", "Slope in alpha", "Events"], rows
    )


def main():
    quick = is_quick(__doc__, "one seed and two grids")
    seeds = range(5, 6 if quick else 10)  # the learner was tuned on others
    with threadpool_limits(1):
        sortie_errors(SPEC, seeds[0])  # loads the kernels
        sweep(seeds, GRIDS[:2] if quick else GRIDS)
        by_outputs()
        after_a_fault(seeds)
        overlap(400 if quick else 3000)
        if (DATA / T2_FILE).exists():
            stall(seeds)


if __name__ == "__main__":
    main()
