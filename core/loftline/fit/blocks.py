"""Blocks of time: which rows are held out together, and how far neighbouring residuals depend on each other."""

import numpy as np
from numpy.typing import NDArray

from loftline.arrays import Floats
from loftline.fit.problem import Problem, chunks

Folds = NDArray[np.int8]  # each row's fold

FOLDS = 5  # each fit to be validated has 80 % of the rows
BLOCKS = 20  # dealt to the folds in turn, so that each fold sees the start, middle and end of a flight
PLENTY_ROWS = 25_000  # of scattered points: a fifth of them measures an RMS error to 1 %
SCATTERED = 0.8  # a step from row to row, as a share of that between rows far apart
BLOCK_COUNTS = (4096, 2048, 1024, 512, 256, 128, 64)  # each divides the one before
CAUTION = 1.5  # standard errors taken off each block length's figure, or chance would favour the longest
MIN_DIRECTION = 1e-10  # relative variance, below which a mix of inputs did not move


def deal_folds(count: int) -> Folds:
    lengths = np.diff(np.linspace(0, count, min(BLOCKS, count) + 1).astype(int))
    return np.repeat((np.arange(len(lengths)) % FOLDS).astype(np.int8), lengths)


def folds_needed(count: int, scattered: bool) -> int:
    """How many folds to hold out in turn."""
    return 1 if scattered and count >= PLENTY_ROWS else min(FOLDS, count)


def is_scattered(problem: Problem) -> bool:
    """Whether every input jumps about from row to row, as it does not in flight or along a table."""
    now, before = problem.scaled(problem.sample), problem.scaled(problem.sample - 1)
    steps = np.abs(now - before).mean(axis=0)
    return bool(np.all(steps > SCATTERED * np.abs(now - np.roll(now, len(now) // 2, axis=0)).mean(axis=0)))


def correlation(problem: Problem, residuals: Floats, weight: Floats) -> float:
    """How many rows are worth one independent row: the factor by which the variance of a fitted slope is understated.

    Residuals times the whitened constant and inputs are summed over blocks. Were rows independent, the squares of
    those sums, with the products of neighbours, would add up to the noise variance for each direction. Short blocks
    miss slow errors, and the fit itself absorbs the slowest, so the block length that shows the most counts.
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
    sizes, mixes = np.linalg.eigh(gram)
    moved = sizes > MIN_DIRECTION * sizes[-1]
    sums = sums @ (mixes[:, moved] / np.sqrt(sizes[moved] * squares / gram[0, 0]))
    largest, directions = 1.0, sums.shape[1]
    for blocks in BLOCK_COUNTS:
        totals = sums.reshape(blocks, -1, directions).sum(axis=1)
        ratio = (np.vdot(totals, totals) + 2 * np.vdot(totals[1:], totals[:-1])) / directions
        # For independent rows, a block's square has a variance of 2, and twice its product with the next has 4.
        standard_error = np.sqrt(6 / (min(blocks, count) * directions))
        largest = max(largest, float(ratio / (1 + CAUTION * standard_error)))
    return largest
