"""Questions to one snapshot of coverage: at a point, over a pair of inputs, and where to fly next."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.density.checks import whole_number
from loftline.density.envelope import Envelope
from loftline.density.landmarks import LandmarkSet
from loftline.density.neighbours import spread_out
from loftline.errors import InputError
from loftline.spec import Spec

MAX_RESOLUTION = 256  # points a side; the landmarks resolve nothing finer
MAX_FRONTIER = 256  # points
POOR = 0.1  # coverage below which a place is worth flying to
FRONTIER_RAYS = 2048  # in all: at least two from each landmark
FRONTIER_STEPS = (1.0, 1.4, 2.0, 3.0)  # bandwidths along each ray; the first poorly covered one is taken


class CoverageMap(NamedTuple):
    """coverage[i, j] is at first[i] and second[j], whatever the other inputs were."""

    inputs: tuple[str, str]
    first: Floats
    second: Floats
    coverage: Floats


class Frontier(NamedTuple):
    """Poorly covered points `x` (points, inputs), each next to the row of `flown` that has been flown."""

    x: Floats
    coverage: Floats
    flown: Floats


class CoverageView:
    __slots__ = ("_spec", "envelope")

    def __init__(self, spec: Spec, envelope: Envelope) -> None:
        self._spec, self.envelope = spec, envelope

    def at(self, rows: Floats) -> Floats:
        """Coverage in [0, 1] at (rows, inputs), as `as_rows` returns them."""
        return self.envelope.at(rows)

    def map(self, first: str, second: str, resolution: int = 32) -> CoverageMap:
        """Whether each pair of values of two inputs has been flown, on an even grid over their ranges."""
        pair = [self._column(first), self._column(second)]
        if first == second:
            raise InputError(f"a coverage map needs two different inputs, not {first!r} twice")
        whole_number("resolution", resolution, 2, MAX_RESOLUTION)
        axes = [np.linspace(self._spec.inputs[k].low, self._spec.inputs[k].high, resolution) for k in pair]
        rows = np.zeros((resolution**2, len(self._spec.inputs)))
        rows[:, pair] = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, 2)
        coverage = self._shadow(pair).at(rows).reshape(resolution, resolution)
        return CoverageMap((first, second), axes[0], axes[1], coverage)

    def frontier(self, count: int = 10) -> Frontier:
        """Up to `count` poorly covered points next to flown ones, inside ranges and limits, and far from each other."""
        whole_number("count", count, 1, MAX_FRONTIER)
        x, flown = self._poor_neighbours()
        chosen = np.empty(min(count, len(x)), np.int64)
        spread_out(np.array(self._points(x), np.float32, order="C"), len(x), chosen)
        return Frontier(x[chosen], self.at(x[chosen]), flown[chosen])

    def _column(self, name: str) -> int:
        if name not in self._spec.input_names:
            raise InputError(f"there is no input {name!r}; the inputs are {', '.join(self._spec.input_names)}")
        return self._spec.input_names.index(name)

    def _points(self, rows: Floats) -> Floats:
        """Rows of the spec's inputs as scaled columns, as the landmarks are kept."""
        columns, centre, scale = self.envelope.frame
        return np.asarray(((rows[:, columns.astype(int)] - centre) * scale).T)

    def _rows(self, points: Floats) -> Floats:
        """Scaled columns as rows of the spec's inputs, with those that no formula names at neutral."""
        columns, centre, scale = self.envelope.frame
        rows = np.tile([entry.neutral for entry in self._spec.inputs], (points.shape[1], 1)).astype(np.float64)
        rows[:, columns.astype(int)] = points.T / scale + centre
        return rows

    def _landmarks(self) -> Floats:
        return self.envelope.points[:, : self.envelope.size].astype(np.float64)

    def _shadow(self, pair: list[int]) -> Envelope:
        """The envelope of the landmarks seen along these inputs alone."""
        seen = np.isin(self.envelope.frame[0], pair)
        if seen.all():
            return self.envelope
        projected = LandmarkSet(np.ascontiguousarray(self.envelope.frame[:, seen]))
        projected.update(self._rows(self._landmarks()))
        return projected.envelope()._replace(visited=self.envelope.visited[seen])

    def _poor_neighbours(self) -> tuple[Floats, Floats]:
        """Where rays from the landmarks first meet poor coverage, and where those rays start."""
        landmarks = self._landmarks()
        starts = np.repeat(landmarks, FRONTIER_RAYS // max(landmarks.shape[1], 1), axis=1)
        rays = np.random.default_rng(0).standard_normal(starts.shape)
        rays = np.linalg.pinv(self.envelope.whitening) @ (rays / np.linalg.norm(rays, axis=0))
        low, high = np.array([_flyable(entry.low, entry.high, entry.limits) for entry in self._spec.inputs]).T
        found, origins = [], []
        for step in FRONTIER_STEPS:
            free = self._rows(starts + step * rays)
            x = np.clip(free, low, high)
            # A ray that starts outside the ranges may be clipped to a place nowhere near its landmark.
            near = np.linalg.norm(self.envelope.whitening @ (self._points(x) - starts), axis=0) <= FRONTIER_STEPS[-1]
            poor = near & (self.at(x) < POOR)
            found.append(x[poor])
            origins.append(self._rows(starts[:, poor]))
            starts, rays = starts[:, ~poor], rays[:, ~poor]
        x, first = np.unique(np.concatenate(found), axis=0, return_index=True)
        return x, np.concatenate(origins)[first]


def _flyable(low: float, high: float, limits: tuple[float, float] | None) -> tuple[float, float]:
    return (low, high) if limits is None else (max(low, limits[0]), min(high, limits[1]))
