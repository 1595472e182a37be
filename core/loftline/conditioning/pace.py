"""Refuses times that are plainly not seconds: steps far too long for the spec's own cut-off and lags."""

import math

import numpy as np

from loftline.arrays import Floats
from loftline.conditioning.actuators import known_lag, slew_time
from loftline.errors import InputError
from loftline.lru import LruDict
from loftline.spec import Spec

# Over a step of this many periods of the cut-off, and of this many response times, neither does anything.
LONGEST_PERIODS, LONGEST_RESPONSES = 4.0, 10.0
# s. Shorter steps are always believed. A wrong unit scales a derivative, so there 1 kHz in ms must not pass for 1 Hz.
BELIEVED_STEP, BELIEVED_DIFFERENCE = 2.0, 0.75
EVIDENCE = 8  # steps; fewer may be gaps


def longest_step(spec: Spec) -> float:
    """In seconds. It is infinite for a spec that has no time scale."""
    response = max(known_lag(entry) + entry.delay + slew_time(entry) for entry in spec.inputs)
    scale = max(LONGEST_PERIODS / (spec.conditioning.cutoff_hz or math.inf), LONGEST_RESPONSES * response)
    return max(scale, BELIEVED_DIFFERENCE if spec.differentiates else BELIEVED_STEP) if scale else math.inf


class Pace:
    """One sender's steps. It remembers enough to judge rows that come one at a time."""

    __slots__ = ("_last", "_long", "_longest", "_ordinary")

    def __init__(self, longest: float) -> None:
        self._longest, self._last = longest, math.nan
        self._long = self._ordinary = 0

    def check(self, t: Floats) -> None:
        """Raise if most of these steps are too long. A sender that has shown ordinary steps may idle between calls."""
        if not len(t):
            return
        before, self._last = self._last, t.item(-1)
        if len(t) == 1 and 0 < self._last - before <= self._longest:  # a control loop's call needs no NumPy
            self._long, self._ordinary = 0, self._ordinary + 1
            return
        steps = np.diff(t) if math.isnan(before) else np.diff(t, prepend=before)
        long = steps[steps > self._longest]
        # Senders that share a stream jump back as often as forward.
        if 2 * (len(long) - np.count_nonzero(steps < -self._longest)) <= len(steps):
            self._long, self._ordinary = 0, self._ordinary + int(np.count_nonzero(steps > 0)) - len(long)
            return
        self._long = len(long) + (self._long if self._ordinary < EVIDENCE else 0)
        if self._long >= EVIDENCE:
            raise InputError(
                f"t steps by {np.median(long):.3g}, but the spec's cut-off and lags make no sense for steps over "
                f"{self._longest:.3g} s. Give t in seconds, not milliseconds or microseconds; "
                "if the rows are truly this slow, lower cutoff_hz or remove the lags"
            )


def require_seconds(spec: Spec, t: Floats | None) -> None:
    """Judge the times of a whole log."""
    if t is not None:
        Pace(longest_step(spec)).check(t)


class Paces(LruDict[Pace]):
    """The pace of each of the `most` streams that were heard last."""

    def __init__(self, spec: Spec, most: int) -> None:
        super().__init__(most)
        self._longest = longest_step(spec)

    def _new(self, name: str) -> Pace:
        return Pace(self._longest)

    def check(self, stream: str, t: Floats | None) -> None:
        if t is not None and self._longest < math.inf:
            self.use(stream).check(t)
