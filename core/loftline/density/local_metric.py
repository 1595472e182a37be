"""How coverage falls off away from the landmarks: slowly along the flown cloud, and fast across it.

One whitening fits the whole envelope only on average. Two things correct it from place to place: the shape of the
nearest patch of landmarks, and a sparse-grid density of the landmarks, whitened and mapped through the normal CDF.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from loftline.arrays import Floats, Ints
from loftline.density.estimator import SparseGridDensity
from loftline.density.hats import sweep
from loftline.density.neighbours import Singles, measure, smallest
from loftline.jit import allocating_kernel

MAX_INPUTS = 16  # beyond this the landmarks are too few for either estimate
PATCHES = 32  # together they hold each landmark about four times
PATCH_SIZE = 96  # landmarks
CANDIDATES = 4  # landmarks; the nearest in a patch's metric is nearly always among these
SHRINKAGE = 0.03  # of a patch's main variance, added in every direction, so that a flat patch has some thickness
MIN_VARIANCE = 0.1  # bandwidths squared; a direction with no spread is not blown up
LEVEL = 4  # of the sparse grid
REGULARIZATION = 1e-3
DENSITY_BOUNDS = (0.05, 4.0)  # times its median over the landmarks; the raw estimate can be negative
DENSITY_POWER = 0.15  # of the density, by which a squared distance is divided; tuned on F-16 sorties


class LocalMetric(NamedTuple):
    """In whitened coordinates. With no patches, it corrects nothing."""

    anchors: Singles  # (inputs, patches)
    shapes: Floats  # (patches, inputs, inputs): each one's metric
    standardise: Floats  # (inputs, inputs + 1): an affine map to unit covariance
    tree: Ints
    coefficients: Floats


def uniform_metric() -> LocalMetric:
    return LocalMetric(
        np.empty((0, 0), np.float32), np.empty((0, 0, 0)), np.empty((0, 0)), np.empty((0, 0), np.int64), np.empty(0)
    )


def build_metric(whitened: Singles) -> LocalMetric:
    if not 1 < len(whitened) <= MAX_INPUTS:
        return uniform_metric()
    points = whitened.T.astype(np.float64)
    mean = points.mean(axis=0)
    points -= mean
    variances, directions = np.linalg.eigh(points.T @ points / len(points))
    rotation = directions / np.sqrt(np.maximum(variances, MIN_VARIANCE))
    cube = ndtr(points @ rotation)
    density = SparseGridDensity(LEVEL, "modlinear", REGULARIZATION).fit(cube)
    typical = max(float(np.median(density.pdf(cube))), DENSITY_BOUNDS[0])
    tree, coefficients = density.tables()

    anchors = np.arange(PATCHES) * len(points) // PATCHES
    standardise = np.ascontiguousarray(np.column_stack([rotation.T, -mean @ rotation]))
    shapes = _patch_shapes(points, anchors)
    return LocalMetric(np.ascontiguousarray(whitened[:, anchors]), shapes, standardise, tree, coefficients / typical)


def _patch_shapes(points: Floats, anchors: Ints) -> Floats:
    """Inverse covariances, each scaled so that its patch keeps its mean squared radius."""
    remoteness = (points**2).sum(axis=1) - 2 * points[anchors] @ points.T
    patches = points[np.argpartition(remoteness, PATCH_SIZE, axis=1)[:, :PATCH_SIZE]]
    patches -= patches.mean(axis=1, keepdims=True)
    identity = np.eye(points.shape[1])
    covariance = patches.transpose(0, 2, 1) @ patches / PATCH_SIZE + SHRINKAGE * MIN_VARIANCE * identity
    total = np.trace(covariance, axis1=1, axis2=2)[:, None, None]
    main = (covariance**2).sum(axis=(1, 2), keepdims=True) / total
    shapes = np.linalg.inv(covariance + SHRINKAGE * main * identity)
    return np.ascontiguousarray(shapes * total / (shapes * covariance).sum(axis=(1, 2), keepdims=True))


@allocating_kernel
def shaped_distance(anchors: Singles, shapes: Floats, whitened: Singles, white: Singles, squares: Singles) -> float:
    """The least squared distance from `white` to its nearest few landmarks, in the metric of the nearest patch.

    `squares` holds the plain squared distances to all landmarks, and is used up.
    """
    to_anchors, step = np.empty(len(shapes), np.float32), np.empty(len(white))
    measure(anchors, len(shapes), white, to_anchors)
    patch, least = smallest(to_anchors, len(shapes)), np.inf
    for _ in range(CANDIDATES):
        landmark = smallest(squares, len(squares))
        squares[landmark], shaped = np.inf, 0.0
        for i in range(len(step)):
            step[i] = white[i] - whitened[i, landmark]
        for i in range(len(step)):
            for j in range(len(step)):
                shaped += step[i] * shapes[patch, i, j] * step[j]
        least = min(least, shaped)
    return least


@allocating_kernel
def density_factor(standardise: Floats, tree: Ints, coefficients: Floats, white: Singles) -> float:
    """Above 1 where landmarks are rarer than a Gaussian of their covariance would have them."""
    cube, density = np.empty((1, len(white))), np.empty(1)
    for i in range(len(white)):
        score = standardise[i, len(white)]
        for j in range(len(white)):
            score += standardise[i, j] * white[j]
        cube[0, i] = math.erfc(-score / math.sqrt(2)) / 2
    sweep(cube, tree, np.int64(LEVEL), np.bool_(True), density, coefficients, np.bool_(False))  # type: ignore[arg-type]
    return float(min(max(density[0], DENSITY_BOUNDS[0]), DENSITY_BOUNDS[1]) ** -DENSITY_POWER)
