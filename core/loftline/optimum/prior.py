"""The roughness penalty, as a Gaussian prior whose strengths the data chooses.

A term's modes are products of its axes' modes. Their log variances are linear in a few *strengths*: one for the
term, and for each axis one for varying along it at all and one for how fast rougher modes fade. Variances are in
units of the output's amplitude squared, so nothing depends on its scale.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.basis.layout import Layout
from loftline.optimum.modes import along_axes, axis_modes
from loftline.spec import Term

# Before any data: a slope may be several times the output's amplitude, as large effects often cancel in flight.
AFFINE_VARIANCE = 10.0
TERM_VARIANCE = 0.3
AXIS_VARIANCE = 0.1  # relative, for each axis along which a mode varies
# Standard deviations of the strengths: how far the data may move them.
TERM_FREEDOM, AXIS_FREEDOM, FADING_FREEDOM = 3.0, 2.0, 0.3
MAX_STEP = 3.0  # in those standard deviations, for one update
# The log variances that a Cholesky factor can span.
LOG_VARIANCE_RANGE = (-25.0, 14.0)
SMALL_TERM = 100  # coefficients, up to which one product is quicker than one for each axis


class Block(NamedTuple):
    """Parameters that share strengths: the constant and slopes, or one term."""

    parameters: slice
    strengths: slice
    analysis: list[Floats]  # by axis
    features: Floats  # (parameters, strengths), scaled so that every strength has a standard normal prior
    log_variance: Floats  # (parameters), with all strengths zero


class Prior:
    def __init__(self, layout: Layout, output: int) -> None:
        spec = layout.spec
        head = 1 + len(spec.slopes[output])
        # One strength for all slopes. With one each, the data would pick one of two inputs that move together.
        features, log_variance = np.full((head, 1), TERM_FREEDOM), np.full(head, np.log(AFFINE_VARIANCE))
        log_variance[0] += np.log(10 * head)  # the constant must make up for slopes about a distant centre
        self.blocks = [Block(slice(0, head), slice(0, 1), [], features, log_variance)]
        for term in spec.terms[output]:
            self.blocks.append(_term_block(term, self.blocks[-1]))
        self.size = self.blocks[-1].parameters.stop
        self.strength_count = self.blocks[-1].strengths.stop

    @cached_property
    def _whole(self) -> Block:
        """All blocks as one, since each NumPy call on a small block costs more than its arithmetic."""
        features = np.zeros((self.size, self.strength_count))
        for block in self.blocks:
            features[block.parameters, block.strengths] = block.features
        log_variance = np.concatenate([block.log_variance for block in self.blocks])
        return Block(slice(0, self.size), slice(0, self.strength_count), [], features, log_variance)

    @cached_property
    def _analyses(self) -> list[tuple[slice, list[Floats], Floats]]:
        """Each block's parameters, and the matrix from them to its modes: in the quickest factors, and whole."""
        found = []
        for block in self.blocks:
            dense = along_axes(block.analysis, np.eye(len(block.features)))
            found.append((block.parameters, [dense] if len(dense) <= SMALL_TERM else block.analysis, dense))
        return found

    def variances(self, block: Block, strengths: Floats) -> Floats:
        log_variance = block.log_variance + block.features @ strengths[block.strengths]
        variances: Floats = np.exp(np.clip(log_variance, *LOG_VARIANCE_RANGE))
        return variances

    def add_penalty(self, matrix: Floats, strengths: Floats, weight: float) -> None:
        """Add `weight` times the prior's inverse covariance."""
        stiffness = weight / self.variances(self._whole, strengths)
        for own, factors, dense in self._analyses:
            matrix[own, own] += _times([a.T for a in factors], stiffness[own, None] * dense)

    def covariance(self, strengths: Floats) -> Floats:
        matrix = np.zeros((self.size, self.size))
        for block in self.blocks:
            shapes = [np.asarray(np.linalg.inv(analysis), np.float64) for analysis in block.analysis]
            matrix[block.parameters, block.parameters] = _both_sides(shapes, np.diag(self.variances(block, strengths)))
        return matrix

    def refine(self, strengths: Floats, mean: Floats, covariance: Floats, unit: float) -> Floats:
        """One step up the evidence, from the posterior's mean, and its covariance in multiples of `unit`."""
        amplitudes, left = np.empty((2, self.size))
        for own, factors, dense in self._analyses:
            amplitudes[own] = dense @ mean[own]
            left[own] = np.vecdot(_times(factors, covariance[own, own]), dense)
        refined = strengths + self.step(self._whole, strengths, amplitudes, unit * left)
        refined[0] = max(refined[0], 0.0)  # slopes that are small so far say nothing about those not yet excited
        return refined

    def step(self, block: Block, strengths: Floats, amplitudes: Floats, posterior_variances: Floats) -> Floats:
        """Fisher scoring for one block's strengths, from its modes' posterior means and variances."""
        variances, features = self.variances(block, strengths), block.features
        seen, determined = amplitudes**2 / variances, np.clip(1 - posterior_variances / variances, 0, 1)
        gradient = features.T @ (seen - determined) / 2 - strengths[block.strengths]
        curvature = features.T @ (features * np.maximum(seen, determined)[:, None]) / 2 + np.eye(features.shape[1])
        step: Floats = np.linalg.solve(curvature, gradient).clip(-MAX_STEP, MAX_STEP)
        return step


def _term_block(term: Term, previous: Block) -> Block:
    modes = [axis_modes(axis) for axis in term.axes]
    size = int(np.prod(term.shape))
    numbers = np.indices(term.shape).reshape(len(modes), size)
    varies = (numbers > 0).T
    roughness = np.array([m.log_roughness[n] for m, n in zip(modes, numbers, strict=True)]).reshape(-1, size).T
    features = np.c_[np.full(size, TERM_FREEDOM), AXIS_FREEDOM * varies, FADING_FREEDOM * roughness]
    log_variance = np.log(TERM_VARIANCE) + np.log(AXIS_VARIANCE) * varies.sum(axis=1) - roughness.sum(axis=1)
    first, first_strength = previous.parameters.stop, previous.strengths.stop
    strengths = slice(first_strength, first_strength + features.shape[1])
    return Block(slice(first, first + size), strengths, [m.analysis for m in modes], features, log_variance)


def _times(factors: list[Floats], matrix: Floats) -> Floats:
    return factors[0] @ matrix if len(factors) == 1 else along_axes(factors, matrix)


def _both_sides(matrices: list[Floats], symmetric: Floats) -> Floats:
    return along_axes(matrices, along_axes(matrices, symmetric).T)
