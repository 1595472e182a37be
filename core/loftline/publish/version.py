"""One published state of a model."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from loftline.arrays import Flags, Floats, require_finite
from loftline.basis.layout import Layout
from loftline.basis.tables import Tables
from loftline.errors import InputError
from loftline.publish.kernel import evaluate_rows
from loftline.publish.points import as_points, require_buffer
from loftline.results import Assessment, Estimate

Out = Estimate | tuple[Floats, Floats]
Coverage = Any


class Trust(Protocol):
    def assess(self, version: "Version", rows: Floats, /) -> tuple[Floats, Flags]:
        """The Jacobian's standard deviation, and whether it is identified, each (rows, outputs, inputs)."""


@dataclass(slots=True, eq=False, repr=False)
class Version:
    """value[o] = affine[o, 0] + affine[o, 1:] @ (x - layout.centre) + the sum of output o's pieces."""

    number: int
    layout: Layout
    tables: Tables
    coefficients: Floats
    affine: Floats  # (outputs, 1 + inputs), with the gains already in it
    gains: Floats  # (outputs, inputs)
    trust: Trust
    coverage: Coverage

    def evaluate(self, x: ArrayLike, out: Out | None = None) -> Estimate:
        """Value and Jacobian at `x`, shaped (..., inputs). `out` is an earlier result or a (value, jacobian) pair."""
        names = self.layout.spec.input_names
        points = as_points(x, names)
        rows, lead, (outputs, inputs) = points.reshape(-1, len(names)), points.shape[:-1], self.gains.shape
        require_finite(rows, "x", names)
        if out is None:
            out = np.empty((*lead, outputs)), np.empty((*lead, outputs, inputs))
        result = out if isinstance(out, Estimate) else Estimate(out[0], out[1], 0, np.True_)
        require_buffer(result.value, "value", (*lead, outputs))
        require_buffer(result.jacobian, "jacobian", (*lead, outputs, inputs))
        value, jacobian = result.value.reshape(-1, outputs), result.jacobian.reshape(-1, outputs, inputs)
        inside = np.empty(len(rows), np.bool_)
        evaluate_rows(*self.tables, self.coefficients, self.affine, self.gains, rows, value, jacobian, inside)
        if not (np.isfinite(value).all() and np.isfinite(jacobian).all()):
            raise InputError("x is so far beyond its ranges that the result overflows")
        result.version, result.inside = self.number, inside.reshape(lead)[()]
        return result

    def assess(self, x: ArrayLike) -> Assessment:
        """How far the Jacobian at `x`, shaped (..., inputs), can be trusted."""
        names = self.layout.spec.input_names
        points = as_points(x, names)
        rows, lead = points.reshape(-1, len(names)), points.shape[:-1]
        require_finite(rows, "x", names)
        std, identified = self.trust.assess(self, rows)
        shape = lead + self.gains.shape
        return Assessment(std.reshape(shape), identified.reshape(shape), self.coverage.at(rows).reshape(lead)[()])
