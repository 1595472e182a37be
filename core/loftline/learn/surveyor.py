"""Keeps up to date all that follows from the inputs' spread: whitening, quiet levels and explored bounds."""

import numpy as np

from loftline.arrays import Records
from loftline.basis.layout import Layout
from loftline.learn import spread
from loftline.learn.gate import quiet_levels
from loftline.learn.state import Memory
from loftline.optimum.setting import amplitude

GROWTH = 0.2  # early surveys come when the samples have grown by this share
SURVEY_SAMPLES = 90, 1000  # between later ones, before and after all inputs have moved on their own


class Surveyor:
    def __init__(self, layout: Layout, memory: Memory, schedule: Records) -> None:
        self._memory, self._schedule = memory, schedule
        # Each output's inputs, padded with ones that never move, so that all outputs are surveyed at once.
        counts = np.array([len(slopes) for slopes in layout.spec.slopes])
        self._real = np.arange(counts.max()) < counts[:, None]
        self._named = np.zeros(self._real.shape, np.int64)
        self._named[self._real] = self._inputs = np.concatenate(layout.spec.slopes).astype(np.int64)
        self._neutral = ((layout.neutral - layout.centre) / layout.half_range)[self._named]
        self._rows = np.pad(1 + self._named, ((0, 0), (1, 0)))[..., None]  # of the moments
        used = np.pad(self._real, ((0, 0), (1, 0)), constant_values=True)[..., None]
        self._used = used & used.mT
        shape = memory.surface.gains.shape
        self.spread = spread.Spread(np.zeros(shape), np.zeros(shape), np.zeros(shape, np.bool_))  # by output and input

    @property
    def all_separable(self) -> bool:
        """Whether each input that an output names has moved on its own."""
        return bool(np.count_nonzero(self.spread.separable) == len(self._inputs))

    def is_due(self) -> bool:
        surveyed = float(self._schedule["surveyed"])
        unsurveyed = self._memory.moments.item(0) - surveyed
        if unsurveyed > min(GROWTH * surveyed, SURVEY_SAMPLES[self.all_separable]):
            return True
        return bool(unsurveyed and any(self._memory.levels["exploring"].tolist()))

    def survey(self) -> None:
        memory, schedule = self._memory, self._schedule
        new_samples, schedule["surveyed"] = memory.moments[0, 0] - schedule["surveyed"], memory.moments[0, 0]
        real, places = self._real, (np.arange(len(self._named))[:, None], self._named)
        moments = memory.moments[self._rows, self._rows.mT] * self._used
        gains, width = np.where(real, memory.surface.gains[places], 1.0), moments.shape[1]
        slopes = memory.surface.affine[:, 1:width] * gains
        resolutions = (np.sqrt(memory.levels["noise"])[:, None] + 1e-100) / (np.abs(slopes) + 1e-150)
        found = spread.spread(moments, spread.Spread._make(a[places] for a in self.spread), new_samples, resolutions)
        for table, rows in zip(self.spread, found, strict=True):
            table[real.nonzero()[0], self._inputs] = rows[real]
        memory.adam.whitening[:, :width, :width] = spread.whitening(moments, gains, self._neutral)
        finest, separable = np.full(len(memory.quiet), np.inf), np.ones(len(memory.quiet), np.bool_)
        np.minimum.at(finest, self._inputs, np.where(found.separable, resolutions, np.inf)[real])
        separable[self._named[real & ~found.separable]] = False
        memory.quiet[:] = quiet_levels(spread.deviations(memory.moments), finest)
        memory.explored[:] = spread.explored(memory.moments, separable)

    def amplitude(self, output: int) -> float:
        """How much the output would vary over its inputs' whole ranges."""
        level = self._memory.levels[output]
        return amplitude(max(level["variance"], level["noise"]) ** 0.5, self.spread.deviation[output])
