"""Axes in which one term's equations are diagonal, if its inputs vary independently of each other.

The prior is a Kronecker product over the axes. Taking the Gram matrix as one too, a small eigenproblem for each axis
turns the prior into the identity and the Gram matrix into a diagonal of `gains`. Call those the *turned* modes.
"""

from functools import reduce

import numpy as np
from scipy.sparse import eye_array

from loftline.arrays import Floats, Ints
from loftline.fit.cells import SortedTerm, axis_gram, squared_multipliers
from loftline.optimum.modes import Linear, along_axes
from loftline.optimum.prior import Block

MAX_TURNED = 700  # modes; a longer axis is taken as evenly sampled: its eigenproblem would cost too much
STALE = 0.4  # change in a log variance along an axis that calls for new eigenproblems


class Kronecker:
    def __init__(self, term: SortedTerm, block: Block, shapes: list[Linear], weight: Floats) -> None:
        self._block, self._shapes, self.shape = block, shapes, tuple(axis.shape[0] for axis in shapes)
        weight = squared_multipliers(term, weight)
        self._total = float(weight.sum())
        self._grams: list[Floats | None] = [
            axis.T @ axis_gram(term, self.shape, k, weight) @ axis / (self._total or 1.0)
            if isinstance(axis, np.ndarray) and len(axis) <= MAX_TURNED
            else None
            for k, axis in enumerate(shapes)
        ]
        diagonals = [np.ones(n) if g is None else g.diagonal() for g, n in zip(self._grams, self.shape, strict=True)]
        self._diagonal = self._total * _kronecker(diagonals)
        self._logs: list[Floats] | None = None

    def tune(self, strengths: Floats, ridge: float, variances: Floats) -> bool:
        """Follow this prior, whose `variances` are over the ridge. Returns whether the turned modes changed."""
        block, own = self._block, strengths[self._block.strengths]
        base = block.log_variance[0] + block.features[0] @ own
        edges = [np.arange(size) * int(np.prod(self.shape[k + 1 :])) for k, size in enumerate(self.shape)]
        logs = [block.log_variance[edge] + block.features[edge] @ own - base for edge in edges]
        stale = self._logs is None or any(np.abs(a - b).max() > STALE for a, b in zip(logs, self._logs, strict=True))
        if stale:
            self._decompose(logs)
        self.scale = float(np.exp(base)) / ridge
        self.gains = self.scale * self._unit_gains
        # The diagonal makes up for stale eigenproblems, and for the prior's limits on a variance.
        self._correction = np.sqrt((1 + self.scale * self._unit_diagonal) / (1 + self._diagonal * variances))
        return stale

    def turn(self, modes: Floats) -> Floats:
        return along_axes([rotation.T for rotation in self._rotations], modes * self._correction)

    def turn_back(self, turned: Floats) -> Floats:
        """The transpose of `turn`."""
        return along_axes(self._rotations, turned) * self._correction

    def probe(self, turned: Floats) -> Floats:
        """The exact rotation, without the correction."""
        return along_axes(self._rotations, turned)

    def share_out(self, shares: Floats) -> Floats:
        """The diagonal, among the modes, of a matrix that is diagonal among the turned ones."""
        return along_axes([rotation * rotation for rotation in self._rotations], shares)

    def functions(self, axis: int, numbers: Ints) -> Floats:
        """The B-spline coefficients of these turned modes of one axis, as columns, before `scale`."""
        picks = np.zeros((self.shape[axis], len(numbers)))
        picks[numbers, np.arange(len(numbers))] = 1
        columns: Floats = self._shapes[axis] @ (self._roots[axis][:, None] * (self._rotations[axis] @ picks))
        return columns

    def _decompose(self, logs: list[Floats]) -> None:
        self._logs, self._roots = logs, [np.exp(log / 2) for log in logs]
        self._rotations: list[Linear] = []
        gains = []
        for root, gram in zip(self._roots, self._grams, strict=True):
            if gram is None:
                gain, rotation = root**2, eye_array(len(root), format="csr")
            else:
                gain, rotation = np.linalg.eigh(root[:, None] * gram * root)
            gains.append(np.maximum(gain, 0.0))
            self._rotations.append(rotation)
        self._unit_gains = self._total * _kronecker(gains)
        self._unit_diagonal = self._diagonal * _kronecker(self._roots) ** 2


def _kronecker(vectors: list[Floats]) -> Floats:
    product: Floats = reduce(np.multiply.outer, vectors, np.ones(1)).ravel()
    return product
