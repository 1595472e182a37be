"""SG++'s side of `benchmarks.density`. It runs in its own environment, because pysgpp needs NumPy 1.

Reads one JSON request a line, and writes one JSON reply a line.
"""

import json
import sys
from time import perf_counter

import numpy as np
import pysgpp as sg

CG_TOLERANCE = 1e-6  # far looser than the direct solves that it is compared with


def new_grid(basis, dimensions):
    return (sg.Grid.createLinearGrid if basis == "linear" else sg.Grid.createModLinearGrid)(dimensions)


def means(grid, data):
    b = sg.DataVector(grid.getSize())
    sg.createOperationMultipleEval(grid, data).multTranspose(sg.DataVector(data.getNrows(), 1 / data.getNrows()), b)
    return b


def conjugate_gradients(grid, data, regularization, inner_products):
    identity, evaluation = sg.createOperationIdentity(grid), sg.createOperationMultipleEval(grid, data)
    for operation in (identity, evaluation, inner_products):
        operation.thisown = False  # the system deletes them
    system = sg.DensitySystemMatrix(inner_products, evaluation, identity, regularization, data.getNrows())
    alpha = sg.DataVector(grid.getSize(), 0.0)
    sg.ConjugateGradients(10_000, CG_TOLERANCE).solve(system, alpha, means(grid, data), False, False, -1.0)
    return alpha


def direct(grid, data, regularization):
    matrix = sg.DataMatrix(grid.getSize(), grid.getSize())
    sg.createOperationLTwoDotExplicit(matrix, grid)
    shifted = matrix.array() + regularization * np.eye(grid.getSize())
    return sg.DataVector(np.linalg.solve(shifted, means(grid, data).array()))


def evaluate(operation, alpha, count):
    out = sg.DataVector(count)
    operation.mult(alpha, out)
    return out.array()


FITS = {
    "matrix-free CG": lambda grid, *rest: conjugate_gradients(grid, *rest, sg.createOperationLTwoDotProduct(grid)),
    "explicit CG": lambda grid, *rest: conjugate_gradients(grid, *rest, sg.createOperationLTwoDotExplicit(grid)),
    "direct": direct,
}
STREAMING = sg.OperationMultipleEvalConfiguration(
    sg.OperationMultipleEvalType_STREAMING, sg.OperationMultipleEvalSubType_DEFAULT
)
EVALUATIONS = {
    "recursive": sg.createOperationMultipleEval,
    "streaming": lambda grid, data: sg.createOperationMultipleEval(grid, data, STREAMING),
}


def full_grids(points, basis, regularization, grids):
    """The weighted sum, at the points, of the estimates on full grids given as (weight, levels)."""
    data, total = sg.DataMatrix(np.array(points)), np.zeros(len(points))
    for weight, levels in grids:
        grid = new_grid(basis, len(levels))
        grid.getGenerator().anisotropicFull(sg.SizeVector(levels))
        grid.getStorage().recalcLeafProperty()  # the generator leaves it wrong when the last axis is at level 1
        alpha = direct(grid, data, regularization)
        total += weight * evaluate(sg.createOperationMultipleEval(grid, data), alpha, len(points))
    return total.tolist()


def timings(points, basis, regularization, level, fits=FITS):
    """Seconds for these ways to fit a regular sparse grid and for every way to evaluate it, and the values."""
    data, seconds = sg.DataMatrix(np.array(points)), {"fit": {}, "pdf": {}}
    for name in fits:
        start = perf_counter()
        grid = new_grid(basis, data.getNcols())
        grid.getGenerator().regular(level)
        alpha = FITS[name](grid, data, regularization)
        seconds["fit"][name] = perf_counter() - start
    for name, create in EVALUATIONS.items():
        start = perf_counter()
        values = evaluate(create(grid, data), alpha, len(points))
        seconds["pdf"][name] = perf_counter() - start
    return seconds | {"values": values.tolist()}


if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps({"full_grids": full_grids, "timings": timings}[request.pop("job")](**request)), flush=True)
