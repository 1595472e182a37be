"""`Model.fit` on scattered points, against SciPy's sparse design matrix with `lsqr`."""

import numpy as np
from scipy.interpolate import NdBSpline
from scipy.sparse import csr_array
from scipy.sparse.linalg import lsqr
from threadpoolctl import threadpool_limits

import loftline
from benchmarks.errors import rms
from benchmarks.options import is_quick
from benchmarks.timing import alternate, print_table
from benchmarks.versions import dense_spec

NOISE = 0.05
DAMPINGS = (1.0, 0.3, 0.1, 0.03, 0.01)  # SciPy is given the best, found on the test points and not timed
AGREEMENT = 3 * NOISE  # RMS; the two fits of one set of points differ by less


def surface(x):
    """Smooth, with a ridge, a bump and an interaction of all inputs."""
    ridge = np.sin(2 * x[:, 0] + x[:, -1]) * np.cos(1.5 * x[:, 1])
    return ridge + np.exp(-2 * np.square(x).sum(axis=1)) + 0.3 * x.prod(axis=1)


def scipy_fit(x, y, cells, damping):
    """The same C1 cubic splines. Returns the spline and lsqr's iterations."""
    knots = (np.r_[-1, -1, np.repeat(np.linspace(-1, 1, cells + 1), 2), 1, 1],) * x.shape[1]
    shape = (2 * cells + 2,) * x.shape[1]
    rows = NdBSpline.design_matrix(x, knots, 3)
    rows = csr_array((rows.data, rows.indices, rows.indptr), (len(x), np.prod(shape)))  # it omits empty last columns
    coefficients, _, iterations, *_ = lsqr(rows, y, damp=damping)
    return NdBSpline(knots, coefficients.reshape(shape), 3), iterations


def loftline_fit(x, y, cells):
    model = loftline.Model(dense_spec(x.shape[1], cells, range=[-1, 1]))
    model.fit(x, y)
    return model


def compare(rank, cells, count, rounds):
    rng = np.random.default_rng(rank)
    x, test = rng.uniform(-1, 1, (2, count, rank))
    y, truth = surface(x) + NOISE * rng.normal(size=count), surface(test)
    tried = {damping: scipy_fit(x, y, cells, damping) for damping in DAMPINGS}
    damping = min(tried, key=lambda damping: rms(tried[damping][0](test) - truth))
    theirs, ours = tried[damping][0](test), loftline_fit(x, y, cells).evaluate(test).value[:, 0]
    assert rms(theirs - ours) < AGREEMENT, "the two fits disagree"
    peer, own = alternate(lambda: scipy_fit(x, y, cells, damping), lambda: loftline_fit(x, y, cells), rounds=rounds)
    errors = rms(theirs - truth), rms(ours - truth)
    return f"{rank}-D", cells, damping, tried[damping][1], peer, own, peer / own, *errors, errors[0] / errors[1]


def main():
    quick = is_quick(__doc__)
    count, rounds = (5000, 1) if quick else (100_000, 3)
    cases = [(3, 2), (4, 3)] if quick else [(3, 4), (3, 8), (4, 4), (4, 8)]
    header = ("inputs", "cells an axis", "damping", "lsqr iterations", "SciPy s", "Loftline s", "times faster")
    header += ("SciPy error", "Loftline error", "times more accurate")
    with threadpool_limits(1):
        rows = (compare(rank, cells, count, rounds) for rank, cells in cases)
        print_table(f"Fitting {count:,} scattered points, one thread; RMS error on as many new ones", header, rows)


if __name__ == "__main__":
    main()
