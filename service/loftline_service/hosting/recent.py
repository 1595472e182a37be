"""A model's last few samples, as they were sent, for display."""

from collections import deque

import numpy as np

from loftline.arrays import Floats
from loftline.spec import Spec

KEPT_ROWS = 1000


class Recent:
    """One thread adds; any may read."""

    def __init__(self, spec: Spec) -> None:
        self._widths = len(spec.inputs), len(spec.outputs)
        self._blocks: deque[tuple[Floats, Floats, Floats]] = deque()
        self._rows = 0

    def add(self, x: Floats, y: Floats, t: Floats | None) -> None:
        # Copies, because a view would keep the whole of a large batch alive.
        self._blocks.append((x.copy(), y.copy(), np.full(len(x), np.nan) if t is None else t.copy()))
        self._rows += len(x)
        while self._rows - len(self._blocks[0][0]) >= KEPT_ROWS:
            self._rows -= len(self._blocks.popleft()[0])

    def rows(self) -> tuple[Floats, Floats, Floats]:
        """x, y and t, oldest first. A row sent without a time has NaN."""
        empty = np.empty((0, self._widths[0])), np.empty((0, self._widths[1])), np.empty(0)
        x, y, t = (np.concatenate(column)[-KEPT_ROWS:] for column in zip(empty, *self._blocks.copy(), strict=True))
        return x, y, t
