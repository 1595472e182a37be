"""`lag = "auto"`: the actuator lags at which the inputs best explain the outputs. See docs/logs.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from loftline.arrays import Flags, Floats
from loftline.logs.channels import LogError, Progress
from loftline.logs.misfit import Misfit, Timing, with_timing
from loftline.spec import Spec

SHORTEST_LAG_S = 0.002  # anything less is tried as zero
# Logging steps. An autopilot logs a command before it acts, and a gyro after its own filter. A longer dead time
# trades against the lag and the gain in closed-loop data, so it is for the spec to state.
MOST_DELAY_STEPS = 3
LEAST_DELAY_STEP_S = 0.003  # a log may be far faster than the filters and buses that make the delay
COARSE_LAGS = 16  # in even ratios of at most 1.6
REFINEMENTS = 6  # each halves the ratio between the lags tried: to under 1 % in the end
ROUGHLY = 3  # refinements, for a lag that is only a step on the way
WEIGHINGS = 2  # rounds of finding the lag roughly and weighing the cells by their coherence at it
CLEARLY = 3.0  # standard errors, over windows of time, by which a timing must beat another to count as better,
LEAST_GAIN = 0.02  # and the share of the squared error that it must remove
RIVAL_RATIO = 3  # a lag is clear if it beats those this many times longer and shorter
OWN_MOTION = 0.2  # share of an input's motion that no other explains; with less, it cannot show a lag of its own
OWN_GAIN = 0.25  # of an output's squared error. Like actuators gain less, by making up for what the formula lacks
RATE_GAIN = 0.25  # of the squared error, which the rotors' rate terms must remove: they too can make up for a lack
HALFWAY = 0.5  # of the way to a rival that fits as well, which is taken as one standard deviation
AS_GOOD = 0.1  # of the hump between two minima: if they differ by less, they fit alike
PROBE = 0.25  # of a lag: the step over which the error's curvature is measured


@dataclass(frozen=True)
class FoundLag:
    name: str
    seconds: float
    delay: float = 0.0  # s of dead time, for an input whose spec gives none
    clear: bool = False  # whether a much shorter and a much longer response both fit clearly worse
    std: float = 0.0  # s
    # How far each derivative moves when the lag is off by `std`, by output and input. Inputs that share a lag share it.
    effect: tuple[tuple[float, ...], ...] = field(default=(), repr=False)


class _Shared(NamedTuple):
    """The timing that best suits all inputs at once, and its rivals."""

    timing: Timing
    trials: list[Timing]  # the best at each delay, from none up
    excited: Timing  # the best before cells were weighed by their coherence


def with_lags(spec: Spec, lags: Sequence[FoundLag]) -> Spec:
    return with_timing(spec, {lag.name: (lag.seconds, lag.delay) for lag in lags})


def derivative_std(lags: Sequence[FoundLag]) -> Floats:
    """What the lags' own uncertainty adds to each derivative's, shaped (outputs, inputs)."""
    return np.asarray(np.sqrt(np.square(list({lag.effect for lag in lags if lag.effect})).sum(axis=0)))


def find_lags(spec: Spec, x: Floats, y: Floats, t: Floats, progress: Progress = lambda done: None) -> list[FoundLag]:
    """One lag and delay for all `auto` inputs, as for a multirotor's motors; then its own lag for any that differs."""
    names = spec.unknown_lags
    columns = [spec.input_names.index(name) for name in names]
    if not set(columns) & set(spec.named_inputs):  # nothing can show their lags
        return [FoundLag(name, 0.0) for name in names]
    misfit = Misfit(spec, [x], y, t, columns)
    shared = _shared_timing(misfit, False, progress)
    if misfit.rotors and _needs_rate_terms(misfit, shared.timing):
        misfit = Misfit(spec, [x], y, t, columns)  # the first one's weights suit the wrong timing
        shared = _shared_timing(misfit, True, lambda done: None)
    timing, found = _with_own_lags(misfit, shared.timing), {}
    for lag, group in _groups(timing).items():
        rivals = [(_moved(timing, group, lag + _standard_error(misfit, timing, group)), 1.0)]
        if timing == shared.timing:  # feedback and gusts bias the two weighings apart, and lag trades against delay
            if timing == shared.trials[0] and misfit.voting.all():
                rivals.append((shared.excited, HALFWAY))
            rivals.append(_other_delay(misfit, timing, shared.trials))
        std = float(np.linalg.norm([share * (rival.lags[group[0]] - lag) for rival, share in rivals]))
        moves = [share * (misfit.slopes(rival) - misfit.slopes(timing)) for rival, share in rivals]
        found[lag] = _is_clear(misfit, timing, group), std, tuple(map(tuple, np.linalg.norm(moves, axis=0).tolist()))
    progress(1.0)
    return [FoundLag(name, lag, timing.delay, *found[lag]) for name, lag in zip(names, timing.lags, strict=True)]


def _shared_timing(misfit: Misfit, rate_terms: bool, progress: Progress) -> _Shared:
    alike = partial(misfit.alike, rate_terms=rate_terms)
    excited = _search(misfit, alike, ROUGHLY)
    misfit.voting = _agreeing(misfit, _settle_weights(misfit, alike))
    trials = []
    for steps in range(MOST_DELAY_STEPS + 1):
        delay = _rounded(steps * max(misfit.step, LEAST_DELAY_STEP_S))
        trials.append(_search(misfit, partial(alike, delay=delay)))
        progress(len(trials) / (MOST_DELAY_STEPS + 2))
    best = min(trials, key=lambda trial: misfit(trial).sum())
    return _Shared(best if _is_better(misfit, best, trials[0]) else trials[0], trials, excited)


def _needs_rate_terms(misfit: Misfit, plain: Timing) -> bool:
    """Acceleration torque makes a rotor's response (G + R s) / (1 + lag s), whose zero can hide its pole.

    R trades against the lag and the delay, so it stays out unless it clearly pays.
    """
    with_rates = _search(misfit, partial(misfit.alike, delay=plain.delay, rate_terms=True), ROUGHLY)
    return _is_better(misfit, with_rates, plain, RATE_GAIN * misfit.voting.sum())


def compare_versions(
    spec: Spec, x: Floats, other: Floats, y: Floats, t: Floats | None, columns: list[int]
) -> tuple[bool, bool]:
    """Whether `other` explains the outputs better than `x`, each at its own best lag, and whether clearly so."""
    if t is None or not set(columns) & set(spec.named_inputs):
        return False, False
    try:
        misfit = Misfit(spec, [x, other], y, t, columns)
    except LogError:  # too few rows to tell
        return False, False
    versions = [partial(misfit.alike, version=version) for version in range(2)]
    best = min((_search(misfit, timing_at, 0) for timing_at in versions), key=lambda timing: misfit(timing).sum())
    misfit.weigh_by_coherence([best] * len(misfit.voting))
    first, second = (_search(misfit, timing_at, ROUGHLY) for timing_at in versions)
    return bool(misfit(second).sum() < misfit(first).sum()), _is_better(misfit, second, first)


def _settle_weights(misfit: Misfit, alike: Callable[[float], Timing]) -> list[Timing]:
    """Weigh each output's cells at the shared lag that suits that output, and return those."""
    for _ in range(WEIGHINGS):
        found = [_search(misfit, alike, ROUGHLY, output) for output in range(len(misfit.voting))]
        misfit.weigh_by_coherence(found)
    return found


def _agreeing(misfit: Misfit, own: list[Timing]) -> Flags:
    """All outputs but a minority that wants quite another lag, as yaw does when it feels the rotors accelerate."""
    lags = np.array([timing.lags[0] for timing in own]) + misfit.step
    agree: Flags = np.abs(np.log(lags / np.median(lags))) < np.log(RIVAL_RATIO)
    explained = np.array([1 - misfit.by_output(timing)[output].sum() for output, timing in enumerate(own)])
    return agree if explained[agree].sum() > explained[~agree].sum() else np.ones_like(agree)


def _other_delay(misfit: Misfit, timing: Timing, trials: list[Timing]) -> tuple[Timing, float]:
    """A trial of another delay, and the share of the way to it that one standard deviation lies."""
    if close := [trial for trial in trials if trial != timing and not _is_better(misfit, timing, trial)]:
        return max(close, key=lambda trial: abs(trial.lags[0] - timing.lags[0])), HALFWAY
    # The true delay lies anywhere within half a step, unless so large a miss would leave more error than there is.
    neighbour, error = trials[abs(trials.index(timing) - 1)], misfit(timing).sum()
    return neighbour, min(12**-0.5, float(np.sqrt(error / (misfit(neighbour).sum() - error))))


def _with_own_lags(misfit: Misfit, shared: Timing) -> Timing:
    timing, voted = shared, misfit.voting
    misfit.voting = np.ones_like(voted)
    independent = np.flatnonzero(misfit.own_motion() > OWN_MOTION).tolist() if len(shared.lags) > 1 else []
    for index in independent:
        own = _search(misfit, partial(_moved, timing, [index]), ROUGHLY)
        harmless = (misfit.by_output(own).sum(axis=1) < (1 + OWN_GAIN) * misfit.by_output(timing).sum(axis=1)).all()
        if harmless and _is_better(misfit, own, timing, OWN_GAIN) and _is_clear(misfit, own, [index]):
            timing = own
    if timing == shared:
        misfit.voting = voted
        return shared
    for _ in range(WEIGHINGS):
        misfit.weigh_by_coherence([timing] * len(voted))
        for group in _groups(timing).values():
            timing = _search(misfit, partial(_moved, timing, group))
    return timing


def _groups(timing: Timing) -> dict[float, list[int]]:
    return {lag: [index for index, each in enumerate(timing.lags) if each == lag] for lag in timing.lags}


def _search(
    misfit: Misfit, timing_at: Callable[[float], Timing], refinements: int = REFINEMENTS, output: int | None = None
) -> Timing:
    def cost(lag: float) -> float:
        return float((misfit(timing_at(lag)) if output is None else misfit.by_output(timing_at(lag))[output]).sum())

    def refined(lag: float) -> float:
        ratio = grid[2] / grid[1]
        for _ in range(refinements):
            ratio **= 0.5
            lag = min(lag, _rounded(lag / ratio), _rounded(min(lag * ratio, misfit.longest)), key=cost)
        return lag

    grid = [0.0, *map(_rounded, np.geomspace(SHORTEST_LAG_S, misfit.longest, COARSE_LAGS))]
    costs = np.array([np.inf, *map(cost, grid), np.inf])
    dips = sorted(np.compress((costs[1:-1] < costs[:-2]) & (costs[1:-1] <= costs[2:]), grid).tolist(), key=cost)
    # With a rate among the inputs, the actuator's pole and the airframe's can be swapped. The actuator is the faster.
    found = sorted(map(refined, dips[:2] or [0.0]))
    least = min(map(cost, found))
    hump = max([least, *(cost(lag) for lag in grid if found[0] < lag < found[-1])])
    return timing_at(next(lag for lag in found if cost(lag) <= least + AS_GOOD * (hump - least)))


def _is_better(misfit: Misfit, timing: Timing, rival: Timing, least: float = LEAST_GAIN) -> bool:
    """The gain's scatter is taken net of each window's share of the error, since windows count unequally."""
    costs, gain = misfit(timing), misfit(rival) - misfit(timing)
    shares = misfit(rival) / (misfit(rival).sum() or 1.0)
    scatter = np.linalg.norm(gain - shares * gain.sum()) / np.sqrt(max(1 - shares @ shares, np.finfo(float).eps))
    return bool(gain.sum() > max(least * costs.sum() / misfit.voting.sum(), CLEARLY * scatter))


def _moved(timing: Timing, group: list[int], lag: float) -> Timing:
    return timing._replace(lags=tuple(lag if index in group else own for index, own in enumerate(timing.lags)))


def _is_clear(misfit: Misfit, timing: Timing, group: list[int]) -> bool:
    lag, delay = timing.lags[group[0]], timing.delay
    others = [RIVAL_RATIO * max(lag + delay, misfit.step)]
    if lag > max(delay, misfit.step):
        others.append(lag / RIVAL_RATIO)
    return all(_is_better(misfit, timing, _moved(timing, group, other)) for other in others)


def _standard_error(misfit: Misfit, timing: Timing, group: list[int]) -> float:
    """The sandwich estimate: how much the windows disagree on the error's slope, over its curvature."""
    probe = max(PROBE * timing.lags[group[0]], misfit.step / 2)
    least = 0.0
    while probe < misfit.longest:
        middle = max(timing.lags[group[0]], probe)
        below, at, above = (misfit(_moved(timing, group, middle + side * probe)) for side in (-1, 0, 1))
        if (curvature := (below - 2 * at + above).sum()) > 0:
            return float(np.clip(probe * np.linalg.norm(above - below) / (2 * curvature), least, misfit.longest))
        least, probe = probe, 2 * probe  # the error is flat this near, so the lag is known no better
    return misfit.longest


def _rounded(lag: float) -> float:
    return float(f"{lag:.3g}")
