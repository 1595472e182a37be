"""The flown envelope as plain arrays, and the two kernels that extend it and query it."""

from typing import NamedTuple

import numpy as np

from loftline import simd
from loftline.arrays import Flags, Floats, as_floats
from loftline.density.local_metric import LocalMetric, density_factor, shaped_distance
from loftline.density.neighbours import Singles, nearest, whiten, write_column
from loftline.jit import EntryPoint, brief, brief_slices, inline, kernel

CAPACITY = 1024  # landmarks; a scan of 9 inputs stays in the first-level cache, and its distances fit on the stack
HORIZON = 8  # half-ranges from the centre; anything farther is a glitch, and never counts as flown
BINS_PER_HALF_RANGE = 32
BINS = 2 * HORIZON * BINS_PER_HALF_RANGE
MAX_SPACING = 0.7  # bandwidths, which are stretched to keep flown places this near to a landmark
SURE_DISTANCE = 0.75  # bandwidths; a little more, as a landmark that spoke for a place can be thinned out in turn
INPUT_BANDWIDTH = 0.25  # half-ranges from every value that one input has had, at which coverage is a half

_singles = simd.array_maker(np.dtype(np.float32))


class Envelope(NamedTuple):
    """Columns of `points` and `whitened` past `size` may be written later; nothing else changes."""

    frame: Floats  # (3, named inputs): each one's column in a row, centre and 1 / half-range
    whitening: Floats
    points: Singles  # landmarks, in half-ranges from the centre
    whitened: Singles
    visited: Flags  # (named inputs, BINS): the values that each input has had, taken alone
    size: int
    metric: LocalMetric

    def at(self, rows: Floats) -> Floats:
        out = np.empty(len(rows))
        self.cover(as_floats(rows, "x"), out)
        return out

    def cover(self, rows: Floats, out: Floats) -> None:
        """Both must be as `as_floats` returns them."""
        if len(rows) == 1:
            _cover(self, rows, out)
        else:
            for part in brief_slices(len(rows)):
                _cover(self, rows[part], out[part])


@inline
def _scale(rows: Floats, row: int, frame: Floats, point: Singles) -> bool:
    """Put a row's named inputs into `point`. False if it lies beyond the horizon."""
    for j in range(len(point)):
        point[j] = (rows[row, int(frame[0, j])] - frame[1, j]) * frame[2, j]
        if not abs(point[j]) < HORIZON:
            return False
    return True


@inline
def _bin_position(coordinate: float) -> float:
    return (np.float64(coordinate) + HORIZON) * BINS_PER_HALF_RANGE


@kernel
def admit(
    rows: Floats,
    start: int,
    frame: Floats,
    whitening: Floats,
    landmarks: Singles,
    visited: Flags,
    scratch: Singles,
    count: int,
    limit: int,
    spacing: float,
) -> tuple[int, int, bool]:
    """Make a landmark of each row that is farther than `spacing` from all others, until there are `limit`.

    `landmarks` stacks points and whitened points. Returns the next row, the new count, and whether anything changed.
    """
    inputs = frame.shape[1]
    points, whitened = landmarks[0], landmarks[1]
    point, white, squares = scratch[:inputs], scratch[inputs : 2 * inputs], scratch[2 * inputs :]
    changed = False
    for row in range(start, len(rows)):
        if count == limit:
            return row, count, changed
        if not _scale(rows, row, frame, point):
            continue
        for j in range(inputs):
            slot = int(_bin_position(point[j]))
            changed |= not visited[j, slot]
            visited[j, slot] = True
        whiten(whitening, point, white)
        if count:
            from_newest = 0.0  # along a trajectory this usually settles it, without a scan
            for j in range(inputs):
                from_newest += (whitened[j, count - 1] - white[j]) ** 2
            if from_newest <= spacing**2 or nearest(whitened, count, white, squares) <= spacing**2:
                continue
        write_column(points, count, point)
        write_column(whitened, count, white)
        count, changed = count + 1, True
    return len(rows), count, changed


@inline
def _gap_to_visited(visited: Flags, axis: int, coordinate: float) -> float:
    """Half-ranges from a value to the nearest visited bin of its input."""
    position = _bin_position(coordinate)
    above = below = int(position)
    while above < BINS and not visited[axis, above]:
        above += 1
    while below >= 0 and not visited[axis, below]:
        below -= 1
    gap_above = above - position if above < BINS else np.inf
    gap_below = position - (below + 1) if below >= 0 else np.inf
    return max(min(gap_above, gap_below), 0.0) / BINS_PER_HALF_RANGE


@EntryPoint
@brief
@kernel
def _cover(envelope: Envelope, rows: Floats, out: Floats) -> None:
    frame, whitening, _, whitened, visited, count, (anchors, shapes, standardise, tree, coefficients) = envelope
    inputs = frame.shape[1]
    scratch = _singles(simd.stack_space(), 2 * inputs + count)
    point, white, squares = scratch[:inputs], scratch[inputs : 2 * inputs], scratch[2 * inputs :]
    for row in range(len(rows)):
        if not (count and _scale(rows, row, frame, point)):
            out[row] = 0.0
            continue
        gap = 0.0
        for j in range(inputs):
            gap = max(gap, _gap_to_visited(visited, j, point[j]))
        whiten(whitening, point, white)
        squared = nearest(whitened, count, white, squares)
        # Only the distance beyond that of flown places is corrected, so that no correction can disown one.
        beyond = squared - SURE_DISTANCE**2
        if len(shapes) > 0 and beyond > 0:
            factor = shaped_distance(anchors, shapes, whitened, white, squares) / squared
            squared += (factor * density_factor(standardise, tree, coefficients, white) - 1) * beyond
        # A half at one bandwidth and 0.004 at two. It never gets to 0, so far places still rank.
        out[row] = 1 / (1 + max(squared, (gap / INPUT_BANDWIDTH) ** 2) ** 4)
