"""`lag = "auto"`: the actuator lags at which the inputs best explain the outputs. See docs/logs.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from loftline.arrays import Floats
from loftline.logs.channels import Progress
from loftline.logs.misfit import Lags, Misfit
from loftline.spec import Spec

SHORTEST_LAG_S = 0.002  # anything less is tried as zero
# Logging steps. An autopilot logs a command before it acts, and a gyro after its own filter. A longer dead time
# trades against the lag and the gain in closed-loop data, so it is for the spec to state.
MOST_DELAY_STEPS = 3
COARSE_LAGS = 16  # in even ratios of at most 1.6
REFINEMENTS = 6  # each halves the ratio between the lags tried: to under 1 % in the end
# Standard errors, over blocks of time, by which a lag must beat another to count as better.
CLEARLY = 3.0
LEAST_GAIN = 0.02  # and the share of the squared error that it must remove
RIVAL_RATIO = 3  # a lag is clear if it beats those this many times longer and shorter


@dataclass(frozen=True)
class FoundLag:
    name: str
    seconds: float
    delay: float = 0.0  # s of dead time, for an input whose spec gives none
    clear: bool = False  # whether a much shorter and a much longer response both fit clearly worse


def with_lags(spec: Spec, lags: Sequence[FoundLag]) -> Spec:
    inputs = {entry.name: entry for entry in spec.inputs}
    for lag in lags:
        entry = inputs[lag.name]
        inputs[lag.name] = msgspec.structs.replace(entry, lag=lag.seconds, delay=entry.delay or lag.delay)
    return replace(spec, inputs=tuple(inputs.values()))


def find_lags(spec: Spec, x: Floats, y: Floats, t: Floats, progress: Progress = lambda done: None) -> list[FoundLag]:
    """One lag and delay for all `auto` inputs, as for a multirotor's motors; then its own lag for any that differs."""
    names = spec.unknown_lags

    def spec_at(lags: Lags, delay: float) -> Spec:
        return with_lags(spec, [FoundLag(name, lag, delay) for name, lag in zip(names, lags, strict=True)])

    misfit = Misfit(spec, spec_at, x, y, t)
    delays = [_rounded(steps * misfit.step) for steps in range(MOST_DELAY_STEPS + 1)]
    turns = 2 * len(names) * (len(names) > 1)
    trials = []
    for delay in delays:
        trials.append((_search(misfit, lambda lag: (lag,) * len(names), delay), delay))
        progress(len(trials) / (len(delays) + turns))
    best = min(trials, key=lambda trial: misfit(*trial).mean())
    lags, delay = best if _better(misfit(*best), misfit(*trials[0])) else trials[0]
    shared = lags
    for turn in range(turns):
        if turn == len(names) and lags == shared:  # a second round would repeat the first
            break
        own = _search(misfit, _varying(lags, turn % len(names)), delay)
        if _better(misfit(own, delay), misfit(lags, delay)):
            lags = own
        progress((len(delays) + turn + 1) / (len(delays) + turns))
    found = []
    for name, lag in zip(names, lags, strict=True):
        others = [RIVAL_RATIO * max(lag + delay, misfit.step), *[lag / RIVAL_RATIO] * (lag > max(delay, misfit.step))]
        rivals = (tuple(other if each == lag else each for each in lags) for other in others)
        clear = all(_better(misfit(lags, delay), misfit(rival, delay)) for rival in rivals)
        found.append(FoundLag(name, lag, delay, clear))
    return found


def _varying(lags: Lags, index: int) -> Callable[[float], Lags]:
    return lambda lag: (*lags[:index], lag, *lags[index + 1 :])


def _search(misfit: Misfit, lags_at: Callable[[float], Lags], delay: float) -> Lags:
    def cost(lag: float) -> float:
        return float(misfit(lags_at(lag), delay).mean())

    grid = np.geomspace(SHORTEST_LAG_S, misfit.longest, COARSE_LAGS)
    best, ratio = min([0.0, *map(_rounded, grid)], key=cost), grid[1] / grid[0]
    for _ in range(REFINEMENTS):
        ratio **= 0.5
        best = min(best, _rounded(best / ratio), _rounded(min(best * ratio, misfit.longest)), key=cost)
    return lags_at(best)


def _rounded(lag: float) -> float:
    return float(f"{lag:.3g}")


def _better(cost: Floats, rival: Floats) -> bool:
    gain = rival - cost
    return bool(gain.mean() > max(LEAST_GAIN, CLEARLY * gain.std(ddof=1) / np.sqrt(len(gain))))
