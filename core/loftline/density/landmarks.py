"""A bounded record of where a stream of points has been."""

from collections.abc import Mapping

import numpy as np

from loftline.arrays import Floats
from loftline.density.bandwidth import MIN_BANDWIDTH, estimate_whitening, initial_whitening
from loftline.density.envelope import BINS, CAPACITY, HORIZON, MAX_SPACING, Envelope, admit
from loftline.density.local_metric import LocalMetric, build_metric, uniform_metric
from loftline.density.neighbours import Singles, spread_out, whiten_columns
from loftline.errors import ModelFileError

FIRST_REBUILD = 16  # landmarks; rebuilds follow at each doubling, and then whenever the store is full
MIN_SPACING = 0.25  # bandwidths; any closer, and noise in cruise would crowd the store and shrink the bandwidth
KEPT = 3 * CAPACITY // 4  # landmarks left by thinning


class LandmarkSet:
    """Keeps as landmarks the points that were far from all earlier ones, so time spent in one place counts once.

    Landmarks are stored unwhitened too: a rebuild derives everything else from them, and nothing goes stale.
    """

    _landmarks: Singles  # (2, inputs, CAPACITY): points, then whitened points
    _count: int
    _limit: int  # the count that sets off the next rebuild
    _whitening: Floats
    _thinning: float  # bandwidths: the widest gap that the last thinning left, or 0 before the first
    _spacing: float  # bandwidths: a point this near to a landmark does not become one
    _metric: LocalMetric
    _envelope: Envelope | None

    def __init__(self, frame: Floats) -> None:
        inputs = frame.shape[1]
        self._frame = frame
        self._scratch = np.empty(2 * inputs + CAPACITY, np.float32)
        self._visited = np.zeros((inputs, BINS), np.bool_)
        self._install(np.empty((inputs, 0), np.float32), initial_whitening(inputs), 0.0, FIRST_REBUILD)

    def update(self, rows: Floats) -> None:
        row = 0
        while row < len(rows):
            row, self._count, changed = admit(
                rows, row, self._frame, self._whitening, self._landmarks, self._visited, self._scratch,
                self._count, self._limit, self._spacing,
            )  # fmt: skip
            if changed:
                self._envelope = None
                if self._count == self._limit:
                    self._rebuild()

    def envelope(self) -> Envelope:
        """A snapshot; the same object until something changes."""
        if self._envelope is None:
            points, whitened, visited = self._landmarks[0], self._landmarks[1], self._visited.copy()
            self._envelope = Envelope(
                self._frame, self._whitening, points, whitened, visited, self._count, self._metric
            )
        return self._envelope

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "landmarks": self._landmarks[0, :, : self._count].copy(),
            "whitening": self._whitening.copy(),
            "visited": self._visited.copy(),
            "thinning": np.array([self._thinning]),
            "limit": np.array([self._limit], np.int64),
        }

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        inputs = len(self._visited)
        limit = _stored(arrays, "limit", np.int64, (1,), FIRST_REBUILD, CAPACITY).item()
        count = min(np.size(arrays.get("landmarks", ())) // inputs, limit - 1)
        points = _stored(arrays, "landmarks", np.float32, (inputs, count), -HORIZON, HORIZON)
        whitening = _stored(arrays, "whitening", np.float64, (inputs, inputs), -2 / MIN_BANDWIDTH, 2 / MIN_BANDWIDTH)
        thinning = _stored(arrays, "thinning", np.float64, (1,), 0, 1 if count >= KEPT else 0).item()
        self._visited = _stored(arrays, "visited", np.bool_, (inputs, BINS), 0, 1)
        self._install(points, whitening, thinning, limit)

    def _rebuild(self) -> None:
        points, count = self._landmarks[0], self._count
        whitening = estimate_whitening(points, count)
        if count < CAPACITY:
            self._install(points[:, :count], whitening, 0.0, min(2 * count, CAPACITY))
            return
        whitened, kept = np.empty_like(points), np.empty(KEPT, np.int64)
        whiten_columns(whitening, points, count, whitened)
        spacing = spread_out(whitened, count, kept) ** 0.5
        stretch = max(1.0, spacing / MAX_SPACING)
        self._install(points[:, np.sort(kept)], whitening / stretch, spacing / stretch, CAPACITY)

    def _install(self, points: Singles, whitening: Floats, thinning: float, limit: int) -> None:
        """Start on new arrays, because snapshots share the old ones."""
        inputs, self._count = points.shape
        self._landmarks = np.zeros((2, inputs, CAPACITY), np.float32)
        self._landmarks[0, :, : self._count] = points
        whiten_columns(whitening, self._landmarks[0], self._count, self._landmarks[1])
        self._whitening, self._thinning, self._limit = whitening, thinning, limit
        self._spacing = max(thinning, MIN_SPACING)
        self._metric = build_metric(self._landmarks[1, :, :KEPT]) if thinning else uniform_metric()
        self._envelope = None


def _stored(
    arrays: Mapping[str, np.ndarray], name: str, kind: type, shape: tuple[int, ...], low: float, high: float
) -> np.ndarray:
    array = arrays.get(name)
    if array is None or array.dtype != kind or array.shape != shape or not np.all((array >= low) & (array <= high)):
        raise ModelFileError(f"coverage needs {name!r} as {kind.__name__} of shape {shape}, from {low:g} to {high:g}")
    return np.array(array, order="C")
