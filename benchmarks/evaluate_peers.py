"""Other libraries' fastest ways to a spline's value and gradient, all holding one spline.

Each gets what favours it: a C2 cubic on even knots of the unit cube in its smallest form, points in the layout that
it prefers, and buffers for its results wherever it takes them. Loftline holds the same function in its larger C1 form.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import casadi
import numba
import numpy as np
from interpn import MultiBsplineRegular
from interpolation.splines import eval_cubic_numba, eval_spline
from scipy.interpolate import NdBSpline, make_lsq_spline

CELLS = 8
KNOTS = np.arange(-3, CELLS + 4) / CELLS


@dataclass
class Contender:
    run: Callable[[], object]  # the part that is timed
    answer: Callable[[object], tuple[np.ndarray, np.ndarray]]  # what it returned, as our value and Jacobian


def _through(nodes):
    dims = nodes.ndim
    return MultiBsplineRegular.new(list(nodes.shape), np.zeros(dims), np.full(dims, 1 / CELLS), nodes)


def coefficients(nodes, knots=KNOTS):
    """On these knots, those of interpn's spline through `nodes`. Both are shaped (outputs, *axes)."""
    u = np.linspace(0, 1, 8 * CELLS)
    cardinal = np.transpose([_through(unit).eval([u]) for unit in np.eye(CELLS + 1)])
    matrix = make_lsq_spline(u, cardinal, knots).c
    for _ in range(nodes.ndim - 1):
        nodes = np.tensordot(nodes, matrix, (1, 1))
    return nodes


def interpolation(nodes, x):
    """`eval_spline`, called from compiled code so that Python does not pay to resolve its literal arguments."""
    (count, dims), spline = x.shape, np.moveaxis(coefficients(nodes), 0, -1)
    orders = str(tuple(map(tuple, np.eye(1 + dims, dims, -1, dtype=int).tolist())))

    @numba.njit(cache=True)
    def evaluate(grid, spline, x, out):
        eval_spline(grid, spline, x, out=out, k=3, diff=orders, extrap_mode="linear")

    out = np.empty((count, len(nodes), 1 + dims))
    spline, into = (spline[..., 0], out.reshape(count, -1)) if len(nodes) == 1 else (spline, out)
    run = partial(evaluate, ((0.0, 1.0, CELLS + 1),) * dims, spline.copy(), x, into)
    return Contender(run, lambda _: (out[..., 0], out[..., 1:]))


def interpolation_loops(nodes, x):
    """Its older, hand-unrolled loops for value and gradient."""
    (count, dims), outputs = x.shape, len(nodes)
    value, gradient = np.empty((count, outputs)), np.empty((count, dims, outputs))
    grid, spline = (np.zeros(dims), np.ones(dims), np.full(dims, CELLS + 1)), np.moveaxis(coefficients(nodes), 0, -1)
    loop = getattr(eval_cubic_numba, f"vec_eval_cubic_splines_G_{dims}")
    return Contender(
        partial(loop, *grid, spline.copy(), x, value, gradient), lambda _: (value, gradient.swapaxes(1, 2))
    )


def interpn(nodes, x):
    splines, columns = [_through(output) for output in nodes], list(x.T.copy())
    value, gradient = np.empty((len(nodes), len(x))), np.empty((len(nodes), *x.T.shape))

    def run():
        for output, spline in enumerate(splines):
            spline.eval_unchecked(columns, value[output])
            spline.eval_grad_unchecked(columns, gradient[output])

    return Contender(run, lambda _: (value.T, gradient.transpose(2, 0, 1)))


def scipy(nodes, x):
    dims = x.shape[1]
    spline = NdBSpline((KNOTS,) * dims, np.moveaxis(coefficients(nodes), 0, -1).copy(), 3)
    orders = np.eye(1 + dims, dims, -1, dtype=int)
    return Contender(
        lambda: [spline(x, nu=nu) for nu in orders], lambda parts: (parts[0], np.stack(parts[1:], axis=-1))
    )


def _bspline_function(nodes):
    dims, x = nodes.ndim - 1, casadi.MX.sym("x", nodes.ndim - 1)
    flat, options = casadi.DM(coefficients(nodes).ravel("F")), {"lookup_mode": ["exact"] * dims}
    y = casadi.bspline(x, flat, [KNOTS.tolist()] * dims, [3] * dims, len(nodes), options)
    return casadi.Function("bspline", [x], [y, casadi.densify(casadi.jacobian(y, x).T)])


@cache
def _blazing(dims):
    options = {"precompute_coeff": False, "precompute_grid": True, "lookup_mode": ["exact"] * dims}
    return casadi.blazing_spline("blazing", [KNOTS.tolist()] * dims, options)


def _buffered(function, nodes, x, *more):
    value, jacobian = np.empty((len(x), len(nodes))), np.empty((len(x), len(nodes), x.shape[1]))
    buffer, trigger = function.buffer()
    arguments = [x, *more]
    for index, array in enumerate(arguments):
        buffer.set_arg(index, memoryview(array.reshape(-1)))
    for index, array in enumerate((value, jacobian)):
        buffer.set_res(index, memoryview(array.reshape(-1)))
    return Contender(trigger, lambda _, alive=(function, buffer, arguments): (value, jacobian))


def casadi_call(nodes, x):
    """An ordinary call, at one point."""
    return Contender(partial(_bspline_function(nodes), x[0]), lambda out: (out[0].full().T, out[1].full().T[None]))


def casadi_buffered(nodes, x):
    function = _bspline_function(nodes)
    return _buffered(function.map(len(x)) if len(x) > 1 else function, nodes, x)


def casadi_blazing(nodes, x):
    """Its vectorised cubic, generated as C for this shape and compiled for this processor."""
    dims, splines = x.shape[1], [output.ravel("F") for output in coefficients(nodes)]
    point, symbols = casadi.MX.sym("x", dims), [casadi.MX.sym("c", len(spline)) for spline in splines]
    y = casadi.vertcat(*[_blazing(dims)(point, symbol) for symbol in symbols])
    function = casadi.Function("point", [point, *symbols], [y, casadi.densify(casadi.jacobian(y, point).T)])
    if len(x) > 1:
        function = function.map(len(x), [False] + [True] * len(symbols), [False, False])
    flags = ["-O3", "-march=native", "-ffast-math", "-I" + casadi.GlobalOptions.getCasadiIncludePath()]
    options = {"jit": True, "compiler": "shell", "jit_options": {"flags": flags}}
    arguments = function.mx_in()
    compiled = casadi.Function("compiled", arguments, function.call(arguments, len(x) == 1), options)
    return _buffered(compiled, nodes, x, *splines)
