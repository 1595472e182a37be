"""`lag = "auto"`: the actuator lags at which the inputs best explain the outputs. See docs/logs.md."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from loftline.arrays import Floats
from loftline.logs.channels import Progress
from loftline.logs.misfit import Lags, Misfit
from loftline.spec import Spec

SHORTEST_LAG_S = 0.002  # anything less is tried as zero
COARSE_LAGS = 16
REFINEMENTS = 4  # each halves the ratio between the lags tried: to 3 % in the end
# Standard errors, over blocks of time, by which a lag must beat another to count as better.
CLEARLY = 3.0
LEAST_GAIN = 0.02  # and the share of the squared error that it must remove


@dataclass(frozen=True)
class FoundLag:
    name: str
    seconds: float
    clear: bool  # whether both a third and three times this lag fit clearly worse


def unknown_lags(spec: Spec) -> list[str]:
    return [entry.name for entry in spec.inputs if entry.lag == "auto"]


def with_lags(spec: Spec, lags: Mapping[str, float]) -> Spec:
    inputs = (msgspec.structs.replace(entry, lag=lags.get(entry.name, entry.lag)) for entry in spec.inputs)
    return replace(spec, inputs=tuple(inputs))


def find_lags(spec: Spec, x: Floats, y: Floats, t: Floats, progress: Progress = lambda done: None) -> list[FoundLag]:
    """One lag for all the `auto` inputs, as for a multirotor's motors; then its own for any that clearly differs."""
    names = unknown_lags(spec)
    misfit = Misfit(spec, lambda lags: with_lags(spec, dict(zip(names, lags, strict=True))), x, y, t)
    lags = _search(misfit, lambda lag: (lag,) * len(names))
    for turn in range(2 * len(names) * (len(names) > 1)):
        progress((turn + 1) / (2 * len(names) + 1))
        index = turn % len(names)
        own = _search(misfit, _varying(lags, index))
        if _better(misfit(own), misfit(lags)):
            lags = own
    found = []
    for name, lag in zip(names, lags, strict=True):
        others = [max(3 * lag, 3 * misfit.step), *[lag / 3] * (lag > misfit.step)]
        rivals = (tuple(other if each == lag else each for each in lags) for other in others)
        found.append(FoundLag(name, lag, all(_better(misfit(lags), misfit(rival)) for rival in rivals)))
    return found


def _varying(lags: Lags, index: int) -> Callable[[float], Lags]:
    return lambda lag: (*lags[:index], lag, *lags[index + 1 :])


def _search(misfit: Misfit, lags_at: Callable[[float], Lags]) -> Lags:
    def cost(lag: float) -> float:
        return float(misfit(lags_at(lag)).mean())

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
