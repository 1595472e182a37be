"""The fast tracker: after an alarm it corrects an output's gains, bias and slopes over the whole envelope.

While a change *settles*, its samples teach the splines nothing, since the gains to tag them with are not yet known.
The tracker then goes on refining its estimate beside the splines, and closes once every gain is resolved.
"""

import numpy as np

from loftline.arrays import Floats
from loftline.basis.design import Design
from loftline.learn.detector import clear_windows
from loftline.learn.engine import track
from loftline.learn.hypotheses import explain
from loftline.learn.levels import RECENT, weight_among_recent
from loftline.learn.state import Memory

FIRST_SAMPLES = 8  # before an alarm, which are surely after the change: screening alone delays it as long
# Settling lasts from the first to the second of these, in samples, and ends early once no gain is in more doubt.
SETTLING_SAMPLES, SETTLED_DOUBT = (150, 1000), 0.1
TRACKING_SAMPLES, RESOLVED_DOUBT = 3000, 0.05
# A change that is no gain loosens the splines if it exceeds these shares of the output's deviation and of the change.
RESHAPED_SHARES = 0.05, 0.1


class Tracker:
    def __init__(self, design: Design, memory: Memory) -> None:
        self._design, self._memory = design, memory
        outputs, inputs = design.named.shape
        self.onset = np.zeros(outputs)  # in samples seen
        self.gain_variance = np.zeros((outputs, inputs))
        self.slope_variance = np.zeros((outputs, inputs))  # for inputs scaled to ±1

    def start(self, output: int) -> bool:
        """Begin afresh after an alarm. False if a change was still settling, so that this is no further event."""
        memory, changes = self._memory, self._memory.changes
        seen, status = int(memory.clock["seen"][0]), memory.status[output]
        fresh = not status["settling"]
        if fresh:
            self.onset[output] = seen
        else:  # what was measured so far may have been a burst of nonsense
            self._apply(output, np.zeros_like(changes.applied[output]))
        changes.applied[output], changes.gram[output] = 0.0, 0.0
        status["tracking"] = status["settling"] = 1
        for back in range(FIRST_SAMPLES):
            sample = changes.latest[output, (seen - back) % RECENT]
            track(changes, output, sample, weight_among_recent(memory.levels[output], sample[-1]))
        clear_windows(memory.detector, output)
        return fresh

    def refine(self, output: int, spreads: Floats) -> float:
        """Apply the best estimate. When settling ends, returns the variance by which the splines should loosen."""
        memory, space = self._memory, self._design.outputs[output]
        level, status, slopes = memory.levels[output], memory.status[output], space["slopes"]
        used = np.r_[: 1 + slopes + space["controls"], -1]
        gram = memory.changes.gram[output][np.ix_(used, used)]
        if gram[0, 0] <= 0:
            return 0.0
        found = explain(gram, spreads, level["variance"], level["noise"], level["correlation"])
        self._apply(output, np.pad(found.mean, (0, memory.changes.applied.shape[1] - len(found.mean))))
        gain_variance = found.variance[1 + slopes :]
        self.slope_variance[output, self._design.named[output, :slopes]] = found.variance[1 : 1 + slopes]
        self.gain_variance[output, self._design.controls[output, : len(gain_variance)]] = gain_variance
        doubt = np.sqrt(gain_variance.max(initial=0.0))
        age = memory.clock["seen"][0] - self.onset[output]
        if status["settling"]:
            if age < SETTLING_SAMPLES[0 if doubt < SETTLED_DOUBT else 1]:
                return 0.0
            status["settling"] = 0
            clear_windows(memory.detector, output)
            least = max(RESHAPED_SHARES[0] ** 2 * level["variance"], RESHAPED_SHARES[1] ** 2 * found.total)
            return found.reshaped if found.reshaped > least else 0.0
        if age >= TRACKING_SAMPLES and doubt < RESOLVED_DOUBT:
            status["tracking"] = 0
        return 0.0

    def _apply(self, output: int, change: Floats) -> None:
        memory, space = self._memory, self._design.outputs[output]
        step, head = change - memory.changes.applied[output], 1 + space["slopes"]
        memory.changes.applied[output] = change
        memory.surface.offsets[output, :head] += step[:head]
        controls = self._design.controls[output, : space["controls"]]
        memory.surface.gains[output, controls] += step[head : head + len(controls)]
        latest = memory.changes.latest[output]
        latest[:, -1] -= latest[:, :-1] @ step
