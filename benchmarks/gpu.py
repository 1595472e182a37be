"""The CUDA back end beside a device copy, CuPy's NdBSpline and the CPU. Every timed call waits for the GPU."""

from functools import partial

import numpy as np

from benchmarks.dab import Spline
from benchmarks.options import is_quick
from benchmarks.timing import alternate, print_table
from benchmarks.versions import dense_spec, random_points, random_version
from loftline import dab
from loftline.basis.extraction import knot_vector
from loftline.cuda.device import cupy, require_gpu

AGREEMENT = 1e-12  # relative to the largest number


def waited(function, *arguments):
    def call():
        function(*arguments)
        cupy.cuda.runtime.deviceSynchronize()

    return call


def difference(found, expected):
    error = float(np.abs(found - expected).max() / np.abs(expected).max())
    assert error <= AGREEMENT, f"the answers differ by {error:.1e}"
    return error


def pass_on_device(rank, cells, rounds):
    spline = Spline(rank, cells)
    local, weights = cupy.asarray(spline.local), cupy.asarray(spline.weights)
    error = difference(dab.project(local, weights).get(), dab.project(spline.local, spline.weights))
    rivals = waited(local.copy), waited(dab.project, local), waited(dab.project, local, weights)
    copy, plain, weighted = alternate(*rivals, rounds=rounds)
    return f"{rank}-D, {cells}", 1e3 * copy, 1e3 * plain, plain / copy, 1e3 * weighted, weighted / copy, error


def pass_from_host(rank, cells, rounds):
    spline, pools = Spline(rank, cells), (dab.Smoother(backend="numba"), dab.Smoother(backend="cuda"))
    locals_ = spline.local.copy(), spline.local.copy()
    cpu, gpu = alternate(*map(partial, [spline.by_vertex] * 2, pools, locals_), rounds=rounds)
    assert pools[1].last_backend == "cuda", pools[1].last_failure
    return f"{rank}-D, {cells}", spline.local.size, 1e3 * cpu, 1e3 * gpu, cpu / gpu, difference(*locals_)


def evaluation(rank, count, rounds):
    from cupyx.scipy.interpolate import NdBSpline

    version = random_version(dense_spec(rank, 8))
    term, points = version.layout.terms[0].term, random_points(version, count)
    knots = tuple(cupy.asarray(knot_vector(axis)) for axis in term.axes)
    spline, x = NdBSpline(knots, cupy.asarray(version.coefficients.reshape(term.shape)), 3), cupy.asarray(points)

    def peer():
        return spline(x), *(spline(x, nu=tuple(order)) for order in np.eye(rank, dtype=int).tolist())

    ours, theirs, affine = version.evaluate(x), [part.get() for part in peer()], version.affine[0]
    difference(ours.value.get()[:, 0], theirs[0] + affine[0] + (points - version.layout.centre) @ affine[1:])
    difference(ours.jacobian.get()[:, 0], np.column_stack(theirs[1:]) + affine[1:])
    error = difference(ours.jacobian.get(), version.evaluate(points).jacobian)
    peer_time, our_time = alternate(waited(peer), waited(version.evaluate, x), rounds=rounds)
    return f"{rank}-D", count, 1e3 * peer_time, 1e3 * our_time, peer_time / our_time, error


def main(arguments=None):
    quick = is_quick(__doc__, "tiny sizes, to see that it runs", arguments)
    require_gpu()
    print(f"{cupy.cuda.runtime.getDeviceProperties(0)['name'].decode()}, CuPy {cupy.__version__}, float64")
    sizes, rounds = ([(2, 2)], 1) if quick else ([(3, 8), (4, 8), (5, 4), (5, 8), (7, 2)], 15)
    print_table(
        "`dab.project`, data on the device. Target at 5-D, 8 cells on an H100: under 1 ms and 3 copies",
        ("Cells an axis", "copy, ms", "pass, ms", "copies", "weighted, ms", "copies", "difference from the CPU"),
        (pass_on_device(*size, rounds) for size in sizes),
    )
    print_table(
        "The pool's pass, data on the host",
        ("Cells an axis", "coefficients", "one CPU worker, ms", "GPU, ms", "its gain", "difference"),
        (pass_from_host(*size, min(rounds, 3)) for size in sizes),
    )
    batches = [(3, 4)] if quick else [(2, 10**6), (3, 10**5), (3, 10**6), (3, 10**7), (4, 10**6), (5, 10**6)]
    print_table(
        "Value and Jacobian, cubic, 8 cells an axis. Target in 3-D on an H100: 5 times faster",
        ("Spline", "points", "CuPy NdBSpline, ms", "Loftline, ms", "times faster", "difference from the CPU"),
        (evaluation(*batch, rounds) for batch in batches),
    )


if __name__ == "__main__":
    main()
