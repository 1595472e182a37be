"""One output's fitting problem, and what a solver of it provides."""

from functools import cached_property
from itertools import pairwise
from typing import Protocol

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.basis.design import Design
from loftline.basis.layout import Layout
from loftline.fit.features import Features
from loftline.optimum.modes import along_axes, axis_modes
from loftline.optimum.prior import LOG_VARIANCE_RANGE, Block, Prior
from loftline.optimum.setting import amplitude, nominal_parameters

MAX_DENSE_SIZE = 1400  # parameters, up to which the normal equations are always summed and factored
CHUNK_ROWS = 1 << 18  # rows handled together, which bounds temporary arrays
SAMPLE_ROWS = 20_000  # enough for a spread or a quantile
MIN_LOG_VARIANCE = -200.0  # only so that nothing underflows
MIN_DEVIATION = 1e-140  # an output that varies less is constant: its square would underflow


class DeepPrior(Prior):
    """For large outputs: the floor that a dense factor needs would let every mode chase clean data."""

    def variances(self, block: Block, strengths: Floats) -> Floats:
        log_variance = block.log_variance + block.features @ strengths[block.strengths]
        variances: Floats = np.exp(log_variance.clip(MIN_LOG_VARIANCE, LOG_VARIANCE_RANGE[1]))
        return variances


class Problem:
    """Solvers work on `modes`: the prior's independent amplitudes, about its centre and in units of `amplitude`."""

    def __init__(self, layout: Layout, design: Design, output: int, x: Floats, target: Floats) -> None:
        self.layout, self.output, self.x, self.target = layout, output, x, target
        self.terms, self._design = layout.spec.terms[output], design
        self.named = np.array(layout.spec.slopes[output], np.int64)
        self.small = design.outputs[output]["size"] <= MAX_DENSE_SIZE
        self.prior = (Prior if self.small else DeepPrior)(layout, output)
        self.centre = nominal_parameters(layout, output, self.prior.size)
        self.shapes = [[], *([axis_modes(axis).shapes for axis in term.axes] for term in self.terms)]  # by block
        head, *blocks = (block.parameters for block in self.prior.blocks)
        self.spans = [slice(block.start - head.stop, block.stop - head.stop) for block in blocks]  # among splines alone
        self.amplitude = 1.0

    def thinned(self, stride: int) -> "Problem":
        return Problem(self.layout, self._design, self.output, self.x[::stride].copy(), self.target[::stride].copy())

    @cached_property
    def sample(self) -> Ints:
        """Rows that stand for all. They are drawn at random, since a stride could beat against a table's grid."""
        count = len(self.x)
        return np.arange(count) if count <= SAMPLE_ROWS else np.random.default_rng(0).integers(count, size=SAMPLE_ROWS)

    def scaled(self, rows: Ints | slice) -> Floats:
        """The named inputs, with their ranges mapped to ±1."""
        points: Floats = self.x[rows].take(self.named, axis=1)
        points -= self.layout.centre[self.named]
        points /= self.layout.half_range[self.named]
        return points

    def set_amplitude(self, weight: Floats) -> None:
        deviation = float(self.target.std(where=weight > 0))
        if deviation < MIN_DEVIATION:
            deviation = float(np.abs(self.centre).max()) or 1.0
        self.amplitude = amplitude(deviation, self.scaled(self.sample[weight[self.sample] > 0]).std(axis=0))

    def variances(self, strengths: Floats) -> Floats:
        return np.concatenate([self.prior.variances(block, strengths) for block in self.prior.blocks])

    def to_modes(self, array: Floats) -> Floats:
        """Turn sums over basis functions, along the first axis, into sums over modes."""
        parts = zip(self.shapes, self.prior.blocks, strict=True)
        return np.concatenate([along_axes([s.T for s in shapes], array[block.parameters]) for shapes, block in parts])

    def parameters(self, modes: Floats) -> Floats:
        parts = zip(self.shapes, self.prior.blocks, strict=True)
        departure = np.concatenate([along_axes(shapes, modes[block.parameters]) for shapes, block in parts])
        return self.centre + self.amplitude * departure

    @cached_property
    def features(self) -> Features:
        return Features(self.layout, self.output)


class Solver(Protocol):
    """Minimises the weighted squared residuals, in units of the amplitude, plus ridge * sum(modes² / variances)."""

    problem: Problem
    count: float  # of the rows with weight
    converged: bool  # whether the last solve reached its tolerance

    def reweigh(self, weight: Floats) -> None: ...

    def modes(self, strengths: Floats, ridge: float) -> Floats: ...

    def posterior(self, strengths: Floats, ridge: float) -> tuple[Floats, Floats]:
        """The modes, and the share of each one's prior variance that the data removes."""

    def misfit(self, modes: Floats) -> float:
        """The weighted sum of squared residuals."""

    def residuals(self, modes: Floats) -> Floats:
        """Of every row, in the output's own units."""

    def held_out(self, strengths: Floats, ridge: float, fold: int) -> float:
        """The misfit on one fold of the optimum of all other rows."""

    def optimum(self, strengths: Floats, ridge: float) -> Floats:
        """The parameters, to full precision."""


def chunks(count: int) -> list[slice]:
    """Nearly equal runs of at most CHUNK_ROWS rows."""
    edges = np.linspace(0, count, -(-count // CHUNK_ROWS) + 1).astype(int).tolist()
    return [slice(*pair) for pair in pairwise(edges)]
