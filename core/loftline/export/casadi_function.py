"""A CasADi function, for optimal control.

CasADi's own `bspline` is zero beyond its knots, which would trap an optimiser that steps outside. So the basis is
written out, tangents included, and picks its cell's coefficients by index.
"""

from functools import cache
from math import prod
from typing import Any

import numpy as np

from loftline.errors import InputError, needs_extra
from loftline.export.baked import Exportable, bake, cell_polynomials, require_name, version_of
from loftline.spec import Axis

Expression = Any


def to_casadi(model: Exportable, name: str = "loftline") -> Any:
    """A `casadi.Function` from the column `x` to `value` and `jacobian`. It takes numbers or MX symbols."""
    with needs_extra("casadi"):
        import casadi

    require_name(name)
    if not casadi.Function.check_name(name):
        raise InputError(f"CasADi reserves the name {name!r}; choose another")
    version = version_of(model)
    x = casadi.MX.sym("x", len(version.layout.centre))

    @cache
    def basis(axis: Axis) -> tuple[Expression, Expression]:
        """The index of the first B-spline that is not zero, and a column of those that are not."""
        middles, polynomials = cell_polynomials(axis)
        near = casadi.fmin(casadi.fmax(x[axis.input], axis.knots[0]), axis.knots[-1])
        cell = casadi.sum1(near >= casadi.DM(axis.knots[:-1])) - 1
        offset, table = near - casadi.MX(casadi.DM(middles)).nz[cell], casadi.MX(casadi.DM(polynomials.ravel()))
        value = slope = casadi.MX.zeros(axis.order)
        for power in reversed(range(axis.order)):
            entries = (cell * axis.order + power) * axis.order + casadi.DM(range(axis.order))
            value, slope = value * offset + table.nz[entries], slope * offset + value
        return cell * axis.step, value + slope * (x[axis.input] - near)

    line = casadi.DM(version.affine[:, 0]) + casadi.DM(version.affine[:, 1:]) @ (x - casadi.DM(version.layout.centre))
    outputs = casadi.vertsplit(line)
    for baked in bake(version):
        axes, shape = baked.term.axes, baked.term.shape
        corner = sum(basis(axis)[0] * prod(shape[k + 1 :]) for k, axis in enumerate(axes))
        within = np.arange(prod(shape)).reshape(shape)[tuple(slice(axis.order) for axis in axes)]
        part = casadi.MX(casadi.DM(baked.coefficients.ravel()))
        if axes:
            part = part.nz[corner + casadi.DM(within.ravel().astype(float))]
        for axis in reversed(axes):  # CasADi reshapes in Fortran order, so the last axis runs down each column
            part = casadi.reshape(part, axis.order, -1).T @ basis(axis)[1]
        outputs[baked.output] += prod((x[column] for column in baked.term.multipliers), start=part)
    value = casadi.vertcat(*outputs)
    return casadi.Function(name, [x], [value, casadi.densify(casadi.jacobian(value, x))], ["x"], ["value", "jacobian"])
