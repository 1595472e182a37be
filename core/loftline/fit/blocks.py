"""Blocks of time: which rows are held out together, and how far neighbouring residuals depend on each other."""

import numpy as np
from numpy.typing import NDArray

from loftline.arrays import Floats
from loftline.fit.problem import Problem, chunks

Folds = NDArray[np.int8]  # each row's fold

FOLDS = 5
BLOCKS = 20  # dealt to the folds in turn, so that each fold sees the start, middle and end of a flight
PLENTY_ROWS = 25_000  # of scattered points: a fifth of them measures an RMS error to 1 %
SCATTERED = 0.3  # no input correlates more than this from one row to the next
BLOCK_COUNTS = (2048, 512, 128, 32)  # each divides the one before
MIN_DIRECTION = 1e-10  # relative variance, below which a mix of inputs did not move


def deal_folds(count: int) -> Folds:
    lengths = np.diff(np.linspace(0, count, min(BLOCKS, count) + 1).astype(int))
    return np.repeat((np.arange(len(lengths)) % FOLDS).astype(np.int8), lengths)


def folds_needed(problem: Problem) -> int:
    """How many folds to hold out in turn."""
    count = len(problem.x)
    if count < PLENTY_ROWS:
        return min(FOLDS, count)
    rows = problem.sample[problem.sample > 0]
    now, before = problem.scaled(rows), problem.scaled(rows - 1)
    steps = np.median(np.abs(now - before), axis=0)
    strides = np.median(np.abs(now - np.roll(now, 1, axis=0)), axis=0)  # between unrelated rows
    return 1 if np.all(steps**2 > (1 - SCATTERED) * strides**2) else FOLDS


def correlation(problem: Problem, residuals: Floats, weight: Floats) -> float:
    """How many rows are worth one independent row: the factor by which the variance of a fitted slope is understated.

    Residuals times the whitened constant and inputs are summed over blocks. Were rows independent, the squares of
    those sums would add up to the noise variance for each direction. Short blocks miss slow errors, and the fit itself
    absorbs those as long as the longest, so the block length that shows the most counts.
    """
    count, head, finest = len(residuals), 1 + len(problem.named), BLOCK_COUNTS[0]
    middle = np.median(problem.scaled(problem.sample), axis=0)
    sums, gram, squares = np.zeros((finest, head)), np.zeros((head, head)), 0.0
    for rows in chunks(count):
        kept = weight[rows]
        errors = residuals[rows] * kept / problem.amplitude
        regressors = np.vstack([kept, (problem.scaled(rows) - middle).T * kept])
        block = np.arange(rows.start, rows.stop) * finest // count
        starts = np.flatnonzero(np.diff(block, prepend=-1))
        sums[block[starts]] += np.add.reduceat(regressors * errors, starts, axis=1).T
        gram += regressors @ regressors.T
        squares += float(errors @ errors)
    if not squares:
        return 1.0
    sizes, directions = np.linalg.eigh(gram)
    moved = sizes > MIN_DIRECTION * sizes[-1]
    sums = sums @ (directions[:, moved] / np.sqrt(sizes[moved] * squares / gram[0, 0]))
    largest = 1.0
    for blocks in BLOCK_COUNTS:
        ratio = np.square(sums.reshape(blocks, -1, sums.shape[1]).sum(axis=1)).sum() / sums.shape[1]
        standard_error = np.sqrt(2 / (min(blocks, count) * sums.shape[1]))
        largest = max(largest, ratio / (1 + standard_error))  # or chance would pick the longest blocks
    return float(largest)
