"""The slow, plain statement of what a version's value is. It shares no arithmetic with the kernels."""

from itertools import product

import numpy as np
from scipy.interpolate import NdBSpline


def spline(term, coefficients, x):
    """SciPy's spline, continued along its tangent in each input that is beyond its range."""
    if not term.axes:
        return np.full(len(x), coefficients[0])
    knots = [
        np.r_[[a.knots[0]] * a.order, np.repeat(a.knots[1:-1], a.step), [a.knots[-1]] * a.order] for a in term.axes
    ]
    scipy_spline = NdBSpline(tuple(knots), coefficients.reshape(term.shape), tuple(a.degree for a in term.axes))
    at = x[:, [a.input for a in term.axes]]
    edge = np.clip(at, [t[0] for t in knots], [t[-1] for t in knots])
    total = np.zeros(len(x))
    for orders in product((0, 1), repeat=len(term.axes)):
        beyond = np.prod((at - edge) ** np.array(orders), axis=1)
        rows = beyond != 0
        total[rows] += beyond[rows] * scipy_spline(edge[rows], nu=orders)
    return total


def value(version, x):
    """(rows, outputs)."""
    spec = version.layout.spec
    low, high = np.array([(entry.low, entry.high) for entry in spec.inputs]).T
    largest = np.maximum(abs(low), abs(high))

    def gained(placed, x, controls):
        if not controls:
            scaled = np.prod((x / largest)[:, list(placed.term.multipliers)], axis=1)
            return scaled * spline(placed.term, np.array(version.coefficients[placed.span]), x)
        control, *others = controls
        pinned = x.copy()
        pinned[:, control] = spec.inputs[control].neutral
        gain = version.gains[placed.output, control]
        return gain * gained(placed, x, others) + (1 - gain) * gained(placed, pinned, others)

    total = version.affine[:, 0] + (x - (low + high) / 2) @ version.affine[:, 1:].T
    for placed in version.layout.terms:
        total[:, placed.output] += gained(placed, x, [i for i in placed.term.inputs if spec.inputs[i].control])
    return total


def jacobian(version, x, step=1e-6):
    """(rows, outputs, inputs), by central differences of `step` times each range."""
    steps = step * (version.layout.high - version.layout.low)
    return np.stack([(value(version, x + h) - value(version, x - h)) / (2 * h.sum()) for h in np.diag(steps)], axis=-1)
