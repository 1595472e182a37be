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
        self._named = [np.array(slopes) for slopes in layout.spec.slopes]
        self._slopes = sum(map(len, self._named))
        self._neutral = (layout.neutral - layout.centre) / layout.half_range
        shape = memory.surface.gains.shape
        self.spread = spread.Spread(np.zeros(shape), np.zeros(shape), np.zeros(shape, np.bool_))  # by output and input

    @property
    def all_separable(self) -> bool:
        """Whether each input that an output names has moved on its own."""
        return bool(np.count_nonzero(self.spread.separable) == self._slopes)

    def is_due(self) -> bool:
        surveyed = float(self._schedule["surveyed"])
        unsurveyed = self._memory.moments.item(0) - surveyed
        if unsurveyed > min(GROWTH * surveyed, SURVEY_SAMPLES[self.all_separable]):
            return True
        return bool(unsurveyed and any(self._memory.levels["exploring"].tolist()))

    def survey(self) -> None:
        memory, schedule = self._memory, self._schedule
        new_samples, schedule["surveyed"] = memory.moments[0, 0] - schedule["surveyed"], memory.moments[0, 0]
        finest, separable = np.full(len(memory.quiet), np.inf), np.ones(len(memory.quiet), np.bool_)
        for output, named in enumerate(self._named):
            chosen, gains = np.append(0, 1 + named), memory.surface.gains[output, named]
            moments, slopes = memory.moments[chosen][:, chosen], memory.surface.affine[output, 1 : len(chosen)] * gains
            resolutions = (np.sqrt(memory.levels["noise"][output]) + 1e-100) / (np.abs(slopes) + 1e-150)
            before = spread.Spread._make(table[output, named] for table in self.spread)
            found = spread.spread(moments, before, new_samples, resolutions)
            for table, row in zip(self.spread, found, strict=True):
                table[output, named] = row
            finest[named] = np.minimum(finest[named], np.where(found.separable, resolutions, np.inf))
            separable[named] &= found.separable
            whitening = spread.whitening(moments, gains, self._neutral[named])
            memory.adam.whitening[output, : len(chosen), : len(chosen)] = whitening
        memory.quiet[:] = quiet_levels(spread.deviations(memory.moments), finest)
        memory.explored[:] = spread.explored(memory.moments, separable)

    def amplitude(self, output: int) -> float:
        """How much the output would vary over its inputs' whole ranges."""
        level = self._memory.levels[output]
        return amplitude(max(level["variance"], level["noise"]) ** 0.5, self.spread.deviation[output])
