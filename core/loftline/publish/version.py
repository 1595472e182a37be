"""One published state of a model."""

from collections.abc import Callable
from itertools import combinations
from typing import NoReturn, Protocol

import msgspec
import numpy as np
from numpy import empty, ndarray  # looking these up in `np` would cost a tenth of a call
from numpy.typing import ArrayLike

from loftline.arrays import Floats, require_finite
from loftline.basis.layout import Layout
from loftline.basis.tables import Tables
from loftline.cuda import on_device
from loftline.density import CoverageView
from loftline.errors import InputError
from loftline.publish import kernel
from loftline.publish.kernel import NO_MEMORY, OUTSIDE, OVERFLOW
from loftline.publish.ordering import LARGE_MODEL, visiting_order
from loftline.publish.plan import Plan
from loftline.publish.points import as_buffers, as_points
from loftline.publish.readout import Readout
from loftline.results import Assessment, Estimate, Health, Out

_INSIDE = (np.True_, np.False_)  # by how the kernel ended


class Trust(Protocol):
    unavailable: tuple[int, ...]  # the inputs whose actuators have failed
    lags: Floats  # (inputs): as learnt, in s
    period: float  # s between the samples of a stream

    @property
    def health(self) -> Callable[[], Health]: ...

    def assess(self, version: "Version", readout: Readout, /) -> None:
        """Fill in `jacobian_std` and `identified`, once `x` and `jacobian` are there."""


class Version(msgspec.Struct, frozen=True, eq=False, weakref=True):
    """value[o] = affine[o, 0] + affine[o, 1:] @ (x - layout.centre) + the sum of output o's pieces."""

    number: int
    layout: Layout
    tables: Tables
    coefficients: Floats
    affine: Floats  # (outputs, 1 + inputs), with the gains already in it
    gains: Floats  # (outputs, inputs)
    trust: Trust
    coverage: CoverageView
    plan: Plan

    def __repr__(self) -> str:
        return f"<Version {self.number} of {', '.join(self.layout.spec.output_names)}>"

    def evaluate(self, x: ArrayLike, out: Out | None = None) -> Estimate:
        """Value and Jacobian at `x`, shaped (..., inputs).

        `out` is an earlier result, which is updated and returned, or a (value, jacobian) pair of arrays to fill.
        A refused `x` leaves it as it was. A result that overflows is an error too, and leaves it full of NaN.
        """
        # A control loop's call, one point in a float64 array, goes straight to the kernel, which checks for itself.
        if type(out) is Estimate:
            result = out
        elif type(out) is tuple and len(out) == 2:
            result = Estimate(out[0], out[1], self.number, _INSIDE[0])
        elif out is None and type(x) is ndarray and x.ndim == 1:
            shape = self.gains.shape
            result = Estimate(empty(shape[0]), empty(shape), self.number, _INSIDE[0])
        else:
            return self._evaluate_any(x, out)
        ending = kernel.evaluate(
            self.plan, self.coefficients, self.affine, self.gains, x, result.value, result.jacobian, None, None
        )
        if ending > OUTSIDE:
            return self._evaluate_any(x, out)
        if result.version != self.number or result.inside is not _INSIDE[ending]:  # cheaper than setting them
            result.version, result.inside = self.number, _INSIDE[ending]
        return result

    def assess(self, x: ArrayLike) -> Assessment:
        """How far the Jacobian at `x`, shaped (..., inputs), can be trusted."""
        points = as_points(x, self.layout.spec.input_names)
        found, lead = self.readout(points), points.shape[:-1]
        shape = lead + self.gains.shape
        std, identified = found.jacobian_std.reshape(shape), found.identified.reshape(shape)
        return Assessment(std, identified, found.coverage.reshape(lead)[()], self.trust.unavailable)

    def readout(self, points: Floats) -> Readout:
        """The estimate and the assessment together, with one row for each point."""
        outputs, inputs = self.gains.shape
        found = Readout(points.size // inputs, outputs, inputs)
        found.x[:] = points.reshape(-1, inputs)
        self.read(found)
        return found

    def read(self, readout: Readout) -> None:
        """Fill in a readout at its own `x`."""
        x, value, jacobian = readout.x, readout.value, readout.jacobian
        ending = kernel.evaluate(
            self.plan, self.coefficients, self.affine, self.gains, x, value, jacobian, readout.inside, None
        )
        if ending > OUTSIDE:
            self._explain(ending, x, value, jacobian)
        self.trust.assess(self, readout)
        self.coverage.envelope.cover(x, readout.coverage)

    def _evaluate_any(self, x: ArrayLike, out: Out | None) -> Estimate:
        if on_device(x):
            from loftline.cuda.evaluation import evaluate

            return evaluate(self, x, out)
        points, (outputs, inputs) = as_points(x, self.layout.spec.input_names), self.gains.shape
        lead = points.shape[:-1]
        if out is None:
            value, jacobian = empty((*lead, outputs)), empty((*lead, outputs, inputs))
        else:
            value, jacobian = as_buffers(out, points, outputs)
        inside = empty(lead, bool) if lead else None
        order = visiting_order(self.layout, points) if self.layout.size >= LARGE_MODEL else None
        ending = kernel.evaluate(
            self.plan, self.coefficients, self.affine, self.gains, points, value, jacobian, inside, order
        )
        if ending > OUTSIDE:
            self._explain(ending, points, value, jacobian)
        flags = _INSIDE[ending] if inside is None else inside
        if not isinstance(out, Estimate):
            return Estimate(value, jacobian, self.number, flags)
        out.version = self.number
        if isinstance(out.inside, ndarray) and out.inside.shape == lead and out.inside.flags.writeable:
            out.inside[...] = flags
        else:
            out.inside = flags
        return out

    def _explain(self, ending: int, points: Floats, value: Floats, jacobian: Floats) -> NoReturn:
        names = self.layout.spec.input_names
        rows = points.reshape(-1, len(names))
        if ending == NO_MEMORY:
            raise MemoryError
        require_finite(rows, "x", names)
        if ending != OVERFLOW:
            if any(np.may_share_memory(*pair) for pair in combinations((points, value, jacobian), 2)):
                raise InputError("x, out's value and out's jacobian must not share memory")
            raise InputError("a version's coefficients, affine and gains must be float64 arrays that fit its layout")
        finite = np.isfinite(value) & np.isfinite(jacobian).all(axis=-1)
        row, output = np.argwhere(~finite.reshape(len(rows), -1))[0]
        value[...] = jacobian[...] = np.nan
        column = np.argmax(np.abs(rows[row] - self.layout.centre) / self.layout.half_range)
        raise InputError(
            f"{self.layout.spec.output_names[output]} overflows at row {row} of x, where {names[column]} is "
            f"{rows[row, column]:g} and its range is [{self.layout.low[column]:g}, {self.layout.high[column]:g}]"
        )
