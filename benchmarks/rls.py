"""Recursive least squares, the estimator that Loftline has to beat, behind the same two calls."""

import numpy as np
from numba import njit
from scipy.linalg import blas, lapack

import loftline
from loftline.basis.design import build_design, new_row, output_row
from loftline.basis.layout import Layout
from loftline.basis.row import VALUE, locate, new_point, to_bsplines
from loftline.basis.tables import build_tables
from loftline.publish import Publisher

WIND_UP = 1e10  # a covariance with this trace stops forgetting


@njit(fastmath=True)
def _innovate(design, output, x, y, gains, point, row, weights, lower, cross, system, innovations):
    """For a block of rows H: `cross` = H P, `system` = H P H' + I, and the innovations. P is kept in `lower`."""
    rows = np.zeros((len(x), len(weights)))
    for k in range(len(x)):
        locate(design.tables, x[k], point)
        to_bsplines(design.tables, point)
        for entry in range(output_row(design, output, x[k], gains, point, VALUE, row)):
            rows[k, row.column[entry]] += row.value[entry]
    used = np.flatnonzero(np.abs(rows).sum(axis=0))
    gathered = np.empty((len(used), len(weights)))
    for place, column in enumerate(used):
        for j in range(column):
            gathered[place, j] = lower[column, j]
        for j in range(column, len(weights)):
            gathered[place, j] = lower[j, column]
    np.dot(np.ascontiguousarray(rows[:, used]), gathered, cross)
    system[:] = cross @ rows.T + np.eye(len(x))
    innovations[:] = y - rows @ weights


class Rls:
    """One filter an output, on Loftline's own compiled basis. Each call is one block update, through BLAS."""

    def __init__(self, spec, prior, forgetting=1.0, affine=True):
        self._layout = Layout(loftline.read_spec(spec))
        tables = build_tables(self._layout)
        self._design, self._scratch = build_design(self._layout, tables), (new_point(tables), new_row(tables))
        self._publisher, self._forgetting = Publisher(self._layout, tables), forgetting
        self._gains = np.ones(self._design.named.shape)
        self._weights = [np.zeros(size) for size in self._design.outputs["size"]]
        self._covariances = [prior * np.eye(len(weights)) for weights in self._weights]
        for covariance, slopes in zip(self._covariances, self._design.outputs["slopes"], strict=True):
            covariance[: 1 + slopes, : 1 + slopes] *= affine

    def learn(self, x, y, t=None):
        for output, (weights, covariance) in enumerate(zip(self._weights, self._covariances, strict=True)):
            if self._forgetting < 1 and covariance.trace() < WIND_UP:
                covariance *= self._forgetting ** -len(x)
            cross, system = np.empty((len(x), len(weights))), np.empty((len(x), len(x)))
            innovations = np.empty(len(x))
            measured, state = y[:, output].copy(), (weights, covariance, cross, system, innovations)
            _innovate(self._design, output, x, measured, self._gains[output], *self._scratch, *state)
            root = lapack.dpotrf(system, lower=True)[0]
            whitened = blas.dtrsm(1.0, root, cross.T, side=1, lower=True, trans_a=1, overwrite_b=True)
            weights += whitened @ blas.dtrsv(root, innovations, lower=True)
            blas.dsyrk(-1.0, whitened, 1.0, covariance.T, overwrite_c=True)

    def evaluate(self, x):
        layout, affine = self._layout, np.zeros((len(self._weights), 1 + self._gains.shape[1]))
        coefficients = np.empty(layout.size)
        for output, (weights, named) in enumerate(zip(self._weights, layout.spec.slopes, strict=True)):
            affine[output, np.r_[0, np.add(named, 1)]] = weights[: 1 + len(named)]
            coefficients[layout.spans[output]] = weights[1 + len(named) :]
        affine[:, 1:] /= layout.half_range
        return self._publisher.publish(coefficients, None, affine, self._gains, None, None).evaluate(x)


def linear_rls(spec):
    """Constant derivatives, with the forgetting that suits the F-16's sorties best."""
    line = " + ".join(spec["inputs"])
    return Rls({"inputs": spec["inputs"], "outputs": dict.fromkeys(spec["outputs"], line)}, 100.0, 0.99)


def spline_rls(spec):
    """The spec's own splines, with the prior that suits them best."""
    return Rls(spec, 3000.0, affine=False)
