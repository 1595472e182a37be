"""Plain, dense versions of what the learner's kernels do, on SciPy's B-splines."""

from functools import reduce

import numpy as np
from scipy.interpolate import BSpline


def axis_rows(axis, u):
    inner = np.repeat(axis.knots[1:-1], axis.degree - axis.continuity)
    knots = np.r_[[axis.knots[0]] * axis.order, inner, [axis.knots[-1]] * axis.order]
    return BSpline.design_matrix(u, knots, axis.degree).toarray()


def term_rows(spec, term, x):
    factor = np.ones((len(x), 1))
    for index in term.multipliers:
        factor = factor * x[:, [index]] / max(abs(spec.inputs[index].low), abs(spec.inputs[index].high))
    rows = (axis_rows(axis, x[:, axis.input]) for axis in term.axes)
    return reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(x), -1), rows, factor)


def design_matrix(spec, x, output=0):
    """The constant, the slopes on inputs scaled to ±1, and then each term's B-splines."""
    low, high = np.array([(entry.low, entry.high) for entry in spec.inputs]).T
    z = ((2 * x - low - high) / (high - low))[:, list(spec.slopes[output])]
    return np.hstack([np.ones((len(x), 1)), z, *(term_rows(spec, term, x) for term in spec.terms[output])])


def parts_of(model):
    """A model's learner, laid open."""
    return model._learner._updates
