"""Turns a learner's working arrays into versions."""

from loftline.arrays import Floats, Ints
from loftline.basis.layout import Layout
from loftline.basis.tables import Tables
from loftline.density import CoverageView
from loftline.publish import kernel
from loftline.publish.buffers import Snapshots
from loftline.publish.ordering import load_sorter
from loftline.publish.plan import build_plan
from loftline.publish.version import Trust, Version


class Publisher:
    """One thread publishes. Any thread may read the versions, for as long as it likes."""

    def __init__(self, layout: Layout, tables: Tables, number: int = 0) -> None:
        """`number` is that of the first version."""
        self.layout, self.tables = layout, tables
        self._next_number = number
        self._plan = build_plan(layout, tables)
        kernel.load()  # these two, so that no reader waits for the compiler
        load_sorter()
        self._snapshots = Snapshots(layout.size)

    def publish(
        self,
        coefficients: Floats,
        changed: Ints | None,
        affine: Floats,
        gains: Floats,
        trust: Trust,
        coverage: CoverageView,
    ) -> Version:
        """`changed` indexes the coefficients that differ from the last call's; None means all. Arrays are copied."""
        snapshot = self._snapshots.take(coefficients, changed)
        number, self._next_number = self._next_number, self._next_number + 1
        return Version(
            number, self.layout, self.tables, snapshot, _frozen(affine), _frozen(gains), trust, coverage, self._plan
        )


def _frozen(array: Floats) -> Floats:
    copy = array.copy()
    copy.setflags(write=False)
    return copy
