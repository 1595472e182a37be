"""A model's streaming record of where the aircraft has flown."""

from collections.abc import Mapping

import numpy as np

from loftline.arrays import Floats
from loftline.density.envelope import BINS, CAPACITY
from loftline.density.landmarks import LandmarkSet
from loftline.density.view import CoverageView
from loftline.spec import Spec, read_spec

COPIES = 4  # of the state: the live one, one being rebuilt, and those that published versions still hold
REBUILD_BYTES_PER_INPUT = 1 << 17  # steps between neighbours, patches, and their temporaries
METRIC_BYTES = 1 << 21  # the largest sparse grid, and distances from patches to landmarks


class Coverage:
    """One thread updates it; any thread may read its views. The result does not depend on how rows are split."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        named = spec.named_inputs
        low, high = np.array([(spec.inputs[index].low, spec.inputs[index].high) for index in named]).T
        self._landmarks = LandmarkSet(np.array([named, (low + high) / 2, 2 / (high - low)]))
        self._view = CoverageView(spec, self._landmarks.envelope())

    def update(self, rows: Floats) -> None:
        """Take in (rows, inputs), as `as_rows` returns them."""
        self._landmarks.update(rows)

    def view(self) -> CoverageView:
        """An immutable snapshot; the same object until something changes."""
        if (envelope := self._landmarks.envelope()) is not self._view.envelope:
            self._view = CoverageView(self._spec, envelope)
        return self._view

    def arrays(self) -> dict[str, np.ndarray]:
        """A copy of the state."""
        return self._landmarks.arrays()

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Go back to a state from `arrays`. Anything else raises ModelFileError and changes nothing."""
        self._landmarks.restore(arrays)

    @staticmethod
    def nbytes(spec: Spec) -> int:
        """An upper bound on memory, however long the flight."""
        inputs = len(spec.inputs)
        return inputs * (COPIES * (2 * 4 * CAPACITY + BINS + 8 * inputs) + REBUILD_BYTES_PER_INPUT) + METRIC_BYTES


def warm_up() -> None:
    """Compile or load every kernel that coverage uses."""
    coverage = Coverage(read_spec({"inputs": {name: {"range": [0, 1]} for name in "abc"}, "outputs": {"y": "a+b+c"}}))
    rows = np.random.default_rng(0).random((2 * CAPACITY, 3))
    coverage.update(rows)
    coverage.view().at(rows[:1])
