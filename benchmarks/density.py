"""SparseGridDensity against SG++, and against dense factorisations of its own components.

The first run installs pysgpp into an environment of its own, in the user's cache folder.
"""

import json
import subprocess
import sys
import venv
from contextlib import contextmanager
from functools import partial, reduce
from pathlib import Path
from time import perf_counter
from unittest import mock

import numpy as np
import platformdirs
from scipy.linalg import cho_factor, cho_solve

from benchmarks.dense_density import components
from benchmarks.options import quick_parser
from benchmarks.timing import print_table
from loftline import SparseGridDensity
from loftline.density import kronecker
from loftline.density.grid import Grid, cached_grid
from loftline.density.hats import sweep

PEER_PACKAGES = ("pysgpp==3.3.1", "numpy<2")
BASES = ("linear", "modlinear")
REGULARIZATION = 1e-3
AGREEMENT = 1e-9  # of the largest value
MIN_CORRELATION = 0.8  # SG++'s fast ways solve on the sparse grid itself, which is a close but different estimate


def sample(count, dimensions):
    return np.random.default_rng(0).beta(2, 3, (count, dimensions))


def peer_python():
    folder = platformdirs.user_cache_path("loftline") / "sgpp"
    python = folder / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    if not (folder / "installed").exists():
        venv.create(folder, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEER_PACKAGES], check=True)
        (folder / "installed").touch()
    return python


@contextmanager
def sgpp(python):
    command = [python, "-I", Path(__file__).with_name("density_sgpp.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(job, points, basis, **rest):
            request = {"job": job, "points": points.tolist(), "basis": basis, "regularization": REGULARIZATION}
            print(json.dumps(request | rest), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def disagreement(ours, theirs):
    error = abs(ours - theirs).max() / abs(ours).max()
    if not error < AGREEMENT:
        raise SystemExit(f"the estimates differ by {error:.1e} of their largest value")
    return error


def time_ours(points, level, basis):
    """Seconds to fit from nothing, to fit again and to evaluate; and the values."""
    kronecker.factor.cache_clear()
    cached_grid.cache_clear()
    density, marks = SparseGridDensity(level, basis, REGULARIZATION), [perf_counter()]
    for step in (density.fit, density.fit, density.pdf):
        values = step(points)
        marks.append(perf_counter())
    return np.diff(marks), values


def one_full_grid(points, level, basis):
    """Our estimate on the single component that has this level on every axis."""
    dimensions, modified = points.shape[1], basis == "modlinear"
    grid = Grid(dimensions, dimensions * (level - 1) + 1)
    (component,) = (entry for entry in grid.classes if entry.levels == (level,) * dimensions)
    means, coefficients, values = np.zeros(grid.size), np.zeros(grid.size), np.full(len(points), 1 / len(points))
    sweep(points, grid.tree, grid.level, modified, values, means, True)
    solution = kronecker.solve(component, means[component.entries], dimensions, modified, REGULARIZATION)
    coefficients[component.entries] = solution
    sweep(points, grid.tree, grid.level, modified, values, coefficients, False)
    return values


def agreement(ask):
    points = sample(200, 3)
    for basis in BASES:
        full = disagreement(one_full_grid(points, 3, basis), ask("full_grids", points, basis, grids=[(1, [3] * 3)]))
        theirs = ask("full_grids", points, basis, grids=list(components(3, 4)))
        combined = disagreement(time_ours(points, 4, basis)[1], theirs)
        yield basis, f"{full:.1e}", f"{combined:.1e}"


def against_sgpp(ask, cases, count, rounds):
    for dimensions, level in cases:
        points = sample(count, dimensions)
        for basis in BASES:
            ours, theirs, ways = [], {"fit": [], "pdf": []}, {}
            for _ in range(rounds):
                reply = ask("timings", points, basis, level=level, **ways)
                for step, found in theirs.items():
                    found += [(seconds, name) for name, seconds in reply[step].items()]
                # Only the ways within reach of the fastest are worth timing again.
                ways = {"fits": [name for name, s in reply["fit"].items() if s < 2 * min(reply["fit"].values())]}
                seconds, values = time_ours(points, level, basis)
                ours.append(seconds)
            if not (correlation := np.corrcoef(values, reply["values"])[0, 1]) > MIN_CORRELATION:
                raise SystemExit(f"SG++'s estimate has a correlation of only {correlation:.2f} with ours")
            cold, _, pdf = np.min(ours, axis=0)
            for step, mine in (("fit", cold), ("pdf", pdf)):
                best, name = min(theirs[step])
                timings = f"{best * 1e3:.1f}", f"{mine * 1e3:.2f}", f"{best / mine:.1f}"
                yield f"{dimensions}, {level}", basis, step, name, *timings, correlation


def dense_solve(component, b, dimensions, modified, regularization, *, shared):
    """Stands in for `kronecker.solve`: one Cholesky factorisation for the class if `shared`, else one a component."""
    rows, solved = b.reshape(len(b), -1), []
    matrices = [
        (vectors * values) @ vectors.T for values, vectors in (kronecker.factor(k, modified) for k in component.levels)
    ]
    for part in [rows] if shared else rows[:, None]:
        matrix = reduce(np.kron, matrices, np.array([[1.0 if modified else 3.0 ** (len(matrices) - dimensions)]]))
        matrix[np.diag_indices_from(matrix)] += regularization
        solved.append(cho_solve(cho_factor(matrix, check_finite=False), part.T, check_finite=False).T)
    return np.concatenate(solved).reshape(b.shape)


def against_factorisations(cases, count, rounds):
    for dimensions, level in cases:
        points, ours, dense = sample(count, dimensions), [], {False: [], True: []}
        for _ in range(rounds):
            seconds, values = time_ours(points, level, "modlinear")
            ours.append(seconds)
            for shared, found in dense.items():
                with mock.patch.object(kronecker, "solve", partial(dense_solve, shared=shared)):
                    seconds, theirs = time_ours(points, level, "modlinear")
                disagreement(values, theirs)
                found.append(seconds[0])
        best = np.min(ours, axis=0)
        cells = [f"{dimensions}, {level}", *counts(dimensions, level), *(f"{s * 1e3:.2f}" for s in best)]
        cells += [f"{min(found) * 1e3:.1f} ms, {min(found) / best[0]:.1f} times ours" for found in dense.values()]
        yield cells


def counts(dimensions, level):
    density = SparseGridDensity(level, dimensions=dimensions)
    return density.components, density.classes, density.factorisations


def main():
    parser = quick_parser(__doc__, "tiny sizes, to check that it runs")
    parser.add_argument("--peer-python", type=Path, help="an interpreter that already has pysgpp")
    options = parser.parse_args()
    count, rounds = (200, 2) if options.quick else (1000, 5)
    with sgpp(options.peer_python or peer_python()) as ask:
        header = "Basis", "Full grid, level 3 in 3-D", "Combination, level 4 in 3-D"
        print_table("Difference from SG++", header, agreement(ask))
        header = "Dimensions, level", "Basis", "Step", "SG++'s fastest way", "SG++ ms", "Loftline ms", "Ratio"
        rows = against_sgpp(ask, [(3, 3)] if options.quick else [(5, 5), (5, 6)], count, rounds)
        print_table(f"{count:,} points, against SG++", (*header, "Correlation"), rows)
    cases = [(3, 4)] if options.quick else [(5, 5), (5, 6), (10, 5), (8, 6), (4, 8), (100, 3)]
    header = "Dimensions, level", "Components", "Classes", "Factorisations", "Fit ms", "Refit ms", "pdf ms"
    header += "Factoring each component", "Factoring each class"
    print_table("Against dense factorisations", header, against_factorisations(cases, count, rounds))


if __name__ == "__main__":
    main()
