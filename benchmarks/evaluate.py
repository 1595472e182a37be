"""Value and Jacobian, beside `interpolation`, interpn, CasADi and SciPy.

python -m benchmarks.evaluate [--quick] [--max-rank N]

Needs the `bench` extra and a C compiler. The first full run waits many minutes for `interpolation` to compile in 4-D,
which Numba then caches. `--max-rank 3` avoids that. In 5-D, `interpolation` is left out.
"""

import contextlib
import tempfile
from functools import partial
from itertools import product
from statistics import geometric_mean

import numpy as np
from threadpoolctl import threadpool_limits

import loftline
from benchmarks import evaluate_peers as peers
from benchmarks.evaluate_peers import CELLS, Contender
from benchmarks.options import quick_parser
from benchmarks.sorties import SPEC as F16
from benchmarks.timing import alternate, print_table
from benchmarks.versions import dense_spec
from loftline.basis.extraction import knot_vector
from loftline.basis.layout import Layout
from loftline.basis.tables import build_tables
from loftline.export import to_casadi
from loftline.publish import Publisher

POINTS = 100_000
ROUNDS = 7
CALLS = 2000  # at one point, in each round
# These cost microseconds a point, and next to nothing a batch, so they get fewer points: up to 3-D, and above.
SLOW_PEERS = ({"SciPy", "CasADi"}, {"SciPy", "CasADi", "interpn"})
SLOW_PEER_POINTS = 5000
# It writes out every product, so its compile time grows steeply with each input: minutes in 4-D.
MAX_INTERPOLATION_RANK = 4
OURS = ("Loftline", "Loftline, out=")
POINT_PEERS = {
    "CasADi": peers.casadi_call,
    "CasADi, buffers": peers.casadi_buffered,
    "CasADi blazing, buffers": peers.casadi_blazing,
}
BATCH_PEERS = {
    "interpolation": peers.interpolation,
    "interpolation, loops": peers.interpolation_loops,
    "interpn": peers.interpn,
    "CasADi": peers.casadi_buffered,
    "CasADi blazing": peers.casadi_blazing,
    "SciPy": peers.scipy,
}

rng = np.random.default_rng(0)


def version_of(spec, nodes=None):
    """Serves the peers' spline through `nodes`, or else a random one.

    Batches are timed on this, to which `Model.evaluate` hands them: a 5-D model's learner would take gigabytes.
    """
    layout = Layout(loftline.read_spec(spec))
    if nodes is None:
        coefficients = rng.normal(size=layout.size)
    else:
        coefficients = peers.coefficients(nodes, knot_vector(layout.terms[0].term.axes[0])).ravel()
    outputs, inputs = len(layout.spans), len(layout.centre)
    affine, gains = np.zeros((outputs, 1 + inputs)), np.ones((outputs, inputs))
    return Publisher(layout, build_tables(layout)).publish(coefficients, None, affine, gains, None, None)


def model_of(spec, nodes=None):
    model = loftline.Model(spec)
    model.version = version_of(spec, nodes)
    return model


def ours(model, x):
    """Without and with `out`. A lambda's own call counts against us, but `partial` passes keywords slowly."""

    def answer(estimate):
        return np.atleast_2d(estimate.value), estimate.jacobian.reshape(-1, *estimate.jacobian.shape[-2:])

    out = model.evaluate(x)
    runs = partial(model.evaluate, x), lambda: model.evaluate(x, out=out)
    return {name: Contender(run, answer) for name, run in zip(OURS, runs, strict=True)}


def race(contenders, rounds, repeats=1):
    """Each one's median nanoseconds a point. All must give the first one's answers."""
    answers = {name: contender.answer(contender.run()) for name, contender in contenders.items()}
    for name, answer in answers.items():
        for theirs, expected in zip(answer, next(iter(answers.values())), strict=True):
            np.testing.assert_allclose(theirs, expected[: len(theirs)], rtol=0, atol=1e-9, err_msg=name)
    times = alternate(*(contender.run for contender in contenders.values()), rounds=rounds, repeats=repeats)
    return {name: 1e9 * time / len(answers[name][0]) for name, time in zip(contenders, times, strict=True)}


def cells(times, names):
    return [f"{times[name]:,.1f}" if name in times else "n/a" for name in names]


def batches(ranks, points, rounds):
    names, rows = [*OURS, *BATCH_PEERS], []
    for dims, outputs in product(ranks, (1, 6)):
        nodes, x = rng.normal(size=(outputs, *[CELLS + 1] * dims)), rng.random((points, dims))
        contenders = ours(version_of(dense_spec(dims, CELLS, outputs), nodes), x)
        for name, peer in BATCH_PEERS.items():
            if dims <= MAX_INTERPOLATION_RANK or not name.startswith("interpolation"):
                contenders[name] = peer(nodes, x[:SLOW_PEER_POINTS] if name in SLOW_PEERS[dims > 3] else x)
        times = race(contenders, rounds)
        best = min(times[name] for name in BATCH_PEERS if name in times)
        rows.append([dims, outputs, *cells(times, names), best / times["Loftline"]])
    title, ratios = f"{points:,} points, cubic, {CELLS} cells an axis: ns a point", [row[-1] for row in rows]
    print_table(title, ["Inputs", "Outputs", *names, "Best peer / Loftline"], rows)
    print(f"\nGeometric mean {geometric_mean(ratios):.2f}, worst {min(ratios):.2f}.")


def single_points(ranks, rounds):
    names, rows = [*OURS, *POINT_PEERS], []
    for dims in ranks:
        nodes, x = rng.normal(size=(1, *[CELLS + 1] * dims)), rng.random((1, dims))
        rivals = {name: peer(nodes, x) for name, peer in POINT_PEERS.items()}
        times = race(ours(model_of(dense_spec(dims, CELLS), nodes), x[0]) | rivals, rounds, CALLS)
        rows.append([f"{dims}-D", *cells(times, names), times["CasADi, buffers"] / times["Loftline, out="]])
    model = model_of(F16)
    x = model.version.layout.centre + 0.3 * model.version.layout.half_range
    exported = Contender(partial(to_casadi(model), x), lambda out: (out[0].full().T, out[1].full()[None]))
    rows.append(["F-16", *cells(race(ours(model, x) | {"CasADi": exported}, rounds, CALLS), names), "n/a"])
    print_table("One point: ns a call", ["Model", *names, "CasADi's buffers / out="], rows)


def other_shapes(points, rounds):
    shapes, rows = {f"3-D, degree {degree}": dense_spec(3, CELLS, degree=degree) for degree in range(1, 8)}, []
    shapes["3-D, uneven knots"] = dense_spec(3, CELLS, knots=(np.linspace(0, 1, CELLS + 1) ** 2).tolist())
    shapes |= {"1-D, 1,000 cells": dense_spec(1, cells=1000), "7-D, 1 cell": dense_spec(7, cells=1), "F-16": F16}
    for name, spec in shapes.items():
        version = version_of(spec)
        layout = version.layout
        times = race(ours(version, rng.uniform(layout.low, layout.high, (points, len(layout.low)))), rounds)
        read = sum(placed.term.block for placed in layout.terms)
        rows.append([name, *cells(times, ["Loftline"]), times["Loftline"] / read])
    print_table(f"Other shapes, {points:,} points", ["Model", "ns a point", "ns a coefficient read"], rows)


def main():
    parser = quick_parser(__doc__, "only check that it runs: 2-D, and few points")
    parser.add_argument("--max-rank", type=int, default=5, help="the most inputs to race in")
    options = parser.parse_args()
    ranks, points, rounds = ([2], 1000, 1) if options.quick else (range(2, options.max_rank + 1), POINTS, ROUNDS)
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # for CasADi's C
        batches(ranks, points, rounds)
        single_points(ranks, rounds)
        other_shapes(points // 5, rounds)


if __name__ == "__main__":
    main()
