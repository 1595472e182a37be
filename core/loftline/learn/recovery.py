"""What a detected change does to all that was learnt before it: splines are mirrored, and old samples count less."""

import numpy as np

from loftline.basis.layout import Layout
from loftline.learn.kalman import vector_span
from loftline.learn.mirror import mirror_matrix
from loftline.learn.polish import Polish
from loftline.learn.state import Memory
from loftline.learn.tracker import Tracker

# Splines are mirrored once a gain is this far to the other side of 0, if that moves them by this many deviations.
REVERSED_GAIN, LOPSIDED = 0.2, 0.02
GAIN_DEVIATIONS = 3.0  # and the gain is further still by this many of its own
MIRROR_AGE = 50  # samples after the alarm, when the gain's sign no longer wavers
# A change of shape errs alike in about this many neighbouring samples, so it outweighs their noise as many times over.
SHARED_ERROR_SAMPLES = 100


class Recovery:
    def __init__(self, layout: Layout, memory: Memory, tracker: Tracker, polishes: dict[int, Polish]) -> None:
        self._layout, self._memory, self._tracker, self._polishes = layout, memory, tracker, polishes
        self.mirrored = np.zeros(memory.surface.gains.shape, np.bool_)

    def follow(self, output: int, now: float) -> bool:
        """Refine the estimate of a change. True if what old samples say was changed."""
        was_settling = self._memory.status["settling"][output]
        variance = self._tracker.refine(output)
        age = self._memory.clock["seen"][0] - self._tracker.episodes["onset"][output]
        if was_settling and age >= MIRROR_AGE and self._mirror(output):
            self._tracker.begin_again(output, now)
            return True
        if variance:
            self._loosen(output, variance)
        return bool(variance)

    def _mirror(self, output: int) -> bool:
        """Bring a polished output's splines in line with the signs of its gains. True if that changed them."""
        polish, level, changed = self._polishes.get(output), self._memory.levels[output], False
        kalman, gains = self._memory.kalman, self._memory.surface.gains[output]
        mean = kalman.mean[vector_span(kalman, output)].copy()
        least = REVERSED_GAIN + GAIN_DEVIATIONS * np.sqrt(self._tracker.estimates.gain_variance[output])
        for control in np.flatnonzero(np.where(self.mirrored[output], gains, -gains) > least).tolist():
            if polish is None or (matrix := mirror_matrix(self._layout, output, control)) is None:
                continue
            shift, (gram, _, totals) = matrix @ mean - mean, polish.information
            if self.mirrored[output, control] or shift @ gram @ shift > LOPSIDED**2 * level["variance"] * totals[0]:
                polish.transform(mean, matrix)
                mean, changed = mean + shift, True
                self.mirrored[output, control] ^= True
        return changed

    def _loosen(self, output: int, variance: float) -> None:
        memory, noise = self._memory, self._memory.levels["noise"][output]
        kept = noise / (noise + SHARED_ERROR_SAMPLES * variance)
        memory.store.samples.weight[:, output] *= kept
        for placed in self._layout.terms:
            if placed.output == output:
                memory.surface.mass[placed.local_span] *= kept
                memory.adam.steps[placed.cell_span] *= kept
        memory.adam.affine_steps[output] *= kept
        if output in self._polishes and (unit := memory.kalman.tracks["unit"][output]):
            self._polishes[output].loosen(memory.kalman.mean[vector_span(memory.kalman, output)], variance, unit)
