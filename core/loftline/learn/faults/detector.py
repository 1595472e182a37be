"""The one test for a change: a generalised likelihood ratio on the whitened innovations, over onsets and signatures.

For a signature s and innovations e of unit variance, with U = Σ s e and I = Σ s², twice the log ratio is
(|U| - slack I)² / I. The slack is how wrong a healthy model may be, since a spline is never exactly the aircraft.
"""

import math
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints, Records
from loftline.basis.design import Design
from loftline.basis.row import Record
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.columns import most_signatures
from loftline.learn.noise.whitening import POLES, Whitening
from loftline.saved import Derived, require

ONSETS = tuning.ONSETS
SCORE, INFORMATION, SLACK = range(3)  # rows of sums
SHARED, BLOCKS = range(2)  # rows of `Detector.sharing`
MISFIT, CHANCE, AGE = range(3)  # rows of `Detector.misfit`
INNOVATION, WEIGHT = range(2)  # columns of `Detector.innovations`

ONSET = np.dtype(
    [
        ("start", "i8"),  # the samples that the stream's filters had had, or -1 if this is free
        ("seen", "i8"),  # the clock's count
        ("ratio", "f8"),  # its largest now
        ("decay", "f8", POLES),  # what is left of the running means that the filters then held
    ]
)
# How much an output's present place says about a change. Both are from 0 to 1.
TRUST = np.dtype([(name, "f8") for name in ("flown", "verified", "usual_visits", "exploring")])
# Whitening leaves some correlation, most in a young model, so sums of innovations vary more than their terms say.
LONG_RUN = np.dtype(
    [
        ("sum", "f8"),  # of the scaled innovations, fading,
        ("white", "f8"),  # and its variance if they were white
        ("age", "f8"),  # s
        ("measured", "f8"),  # the mean of its square over that
        ("factor", "f8"),  # what the test takes for that. It trails, so that a change cannot hide itself
    ]
)


class Detector(NamedTuple):
    """Signatures are by output: a bias, each input about its mean, and then each control's effect."""

    threshold: Floats  # (1)
    alarm: Ints  # (1): one more than the place of the onset in alarm, or 0
    trust: Records  # (outputs)
    long_run: Records  # (outputs)
    rises: Floats  # (inputs): more slack for a gain that would rise above 1, which no failure does
    sharing: Floats  # (2, inputs): see `_measure_sharing`
    centres: Floats  # (outputs, signatures)
    units: Floats  # likewise: the change of a coefficient that counts as 1
    slack: Floats
    misfit: Floats  # (outputs, 3, signatures): the mean square change that windows show, and what chance would
    trend: Floats  # (outputs, 2, signatures): sums over a long window
    doubt: Floats  # (outputs, signatures): the expected square of a change that has raised no alarm yet
    signatures: Derived[Floats]  # (outputs, signatures) of the block that has just ended
    innovations: Derived[Floats]  # (outputs, 2): its innovation, and its weight
    by_control: Derived[Floats]  # (inputs, 3): sums over the outputs


class Onsets(NamedTuple):
    """One stream's candidates."""

    onsets: Records
    means: Floats  # (ONSETS, outputs, POLES, signatures): the filters' at each, which a later change is not in
    sums: Floats  # (ONSETS, outputs, 3, signatures)
    window: Floats  # (outputs, 2, signatures): sums over a short window


def new_detector(places: Records, inputs: int) -> Detector:
    table = (outputs := len(places)), (count := most_signatures(places))
    trust = np.zeros(outputs, TRUST)
    trust[["flown", "verified"]] = 1.0, 1.0
    long_run = np.zeros(outputs, LONG_RUN)
    long_run[["measured", "factor"]] = tuning.FIRST_LONG_RUN, tuning.FIRST_LONG_RUN
    return Detector(
        threshold=np.full(1, 1e300),  # no alarm until the noise is known
        alarm=np.zeros(1, np.int64),
        trust=trust,
        long_run=long_run,
        rises=np.zeros(inputs),
        sharing=np.zeros((2, inputs)),
        misfit=np.zeros((outputs, 3, count)),
        trend=np.zeros((outputs, 2, count)),
        innovations=np.zeros((outputs, 2)),
        by_control=np.zeros((inputs, 3)),
        **{name: np.zeros(table) for name in ("centres", "units", "slack", "doubt", "signatures")},
    )


def new_onsets(places: Records) -> Onsets:
    outputs, count, onsets = len(places), most_signatures(places), np.zeros(ONSETS, ONSET)
    onsets["start"] = -1
    means, sums = np.zeros((ONSETS, outputs, POLES, count)), np.zeros((ONSETS, outputs, 3, count))
    return Onsets(onsets, means, sums, np.zeros((outputs, 2, count)))


def check_detector(detector: Detector) -> None:
    sizes = detector.doubt, detector.misfit[:, CHANCE:], detector.long_run["white"], detector.long_run["factor"] - 1
    shares = detector.sharing, detector.trust["flown"], detector.trust["verified"]
    require(detector.alarm[0] == 0 and all((size >= 0).all() for size in (*sizes, *shares)), "faults")
    require(np.abs(detector.centres).max() <= 2 * tuning.TOO_FAR, "faults")  # means of inputs that the gate let in


@inline
def clear(own: Onsets) -> None:
    for onset in own.onsets:
        onset.start = -1
    for output in range(len(own.window)):
        for k in range(own.window.shape[2]):
            own.window[output, SCORE, k] = own.window[output, INFORMATION, k] = 0.0


@inline
def judge_place(trust: Record, seconds: float, rate: float, visits: float, verified: float) -> None:
    """Errors are no surprise where little has been flown, or while an input makes its first move."""
    trust.usual_visits += min(seconds / tuning.VISITS_MEMORY_S, 1.0) * (visits - trust.usual_visits)
    familiar = min(tuning.FAMILIAR_S * rate, tuning.FAMILIAR_SHARE * trust.usual_visits)
    trust.flown = (visits**2 + 1e-9) / (visits**2 + familiar**2 + 1e-9)
    trust.verified = min(verified, trust.verified + seconds / tuning.UNVERIFIED_S)


@inline
def trust_place(trust: Record) -> None:
    """In cruise, the place is the best known of all."""
    trust.flown = trust.verified = 1.0


@inline
def begin_first_move(trust: Record, rate: float) -> None:
    trust.exploring = max(tuning.EXPLORING_S * rate, tuning.UNSCREENED_SAMPLES)


@inline
def is_first_move(trust: Record, samples: int) -> bool:
    """Whether one is under way. So many samples of it then pass."""
    exploring, trust.exploring = trust.exploring > 0.0, max(trust.exploring - samples, 0.0)
    return bool(exploring)


@inline
def set_block(detector: Detector, output: int, place: Record, row: Floats, innovation: float, weight: float) -> None:
    for k in range(place.rates - place.offsets):
        detector.signatures[output, k] = row[place.offsets + k] - detector.centres[output, k] * row[place.offsets]
    detector.innovations[output, INNOVATION], detector.innovations[output, WEIGHT] = innovation, weight


@inline
def test(
    detector: Detector, own: Onsets, design: Design, whitening: Whitening, quiet: Floats, length: int, scratch: Floats
) -> bool:
    """Take in the block that `set_block` gave, of so many samples. True if `doubt` has risen by much."""
    risen, best = False, detector.threshold[0]
    _measure_sharing(detector, design)
    for k in range(POLES):
        scratch[k] = whitening.poles[k] ** length
        scratch[POLES + k] = (1.0 - scratch[k]) / (length * (1.0 - whitening.poles[k]))
    for number in range(ONSETS):
        onset = own.onsets[number]
        if onset.start < 0:
            continue
        onset.ratio = 0.0
        for sums in detector.by_control:
            sums[SCORE] = sums[INFORMATION] = sums[SLACK] = 0.0
        for output in range(len(detector.trust)):
            _add_block(detector, own, number, output, design.outputs[output], whitening, scratch)
            risen |= _weigh_output(detector, own, number, output, design, quiet)
        for index, sums in enumerate(detector.by_control):
            slack = sums[SLACK] + (sums[SCORE] > 0.0) * detector.rises[index] * sums[INFORMATION]
            ratio = _ratio(sums[SCORE], sums[INFORMATION], slack, tuning.LEAST_CHANGE)
            ratio *= _credible(sums[INFORMATION], tuning.GAIN_DEVIATION)
            ratio /= max(detector.sharing[SHARED, index] / tuning.USUAL_SHARING, 1.0)
            onset.ratio = max(onset.ratio, ratio + min(ratio, tuning.LOSS_BONUS) * (sums[SCORE] < 0.0))
        for k in range(POLES):
            onset.decay[k] = onset.decay[k] * scratch[k] if onset.decay[k] > 1e-9 else 0.0
        if onset.ratio > best:
            best, detector.alarm[0] = onset.ratio, number + 1
    return risen


@inline
def _measure_sharing(detector: Detector, design: Design) -> None:
    """A control's scores are summed over outputs that may share noise, as two sensors do a gust.

    The mean of (Σ score)² / Σ score² is 1 if they share none, and their number if they share all.
    """
    totals, sharing = detector.by_control, detector.sharing
    for sums in totals:
        sums[SCORE] = sums[INFORMATION] = 0.0
    for output, space in enumerate(design.outputs):
        weighted = detector.innovations[output, INNOVATION] * detector.innovations[output, WEIGHT]
        for k in range(space.controls):
            sums = totals[design.controls[output, k]]
            score = weighted * detector.signatures[output, 1 + space.slopes + k]
            sums[SCORE], sums[INFORMATION] = sums[SCORE] + score, sums[INFORMATION] + score * score
    for index, sums in enumerate(totals):
        if sums[INFORMATION] > 1e-200:
            sharing[BLOCKS, index] = min(sharing[BLOCKS, index] + 1.0, tuning.SHARING_BLOCKS)
            found = sums[SCORE] ** 2 / sums[INFORMATION]
            sharing[SHARED, index] += (found - sharing[SHARED, index]) / sharing[BLOCKS, index]


@inline
def _ratio(score: float, information: float, slack: float, least: float) -> float:
    """Of a change that is at least so far beyond the slack, against one within it."""
    excess = abs(score) - slack
    if not (excess > 0.0 and information > 1e-280):
        return 0.0
    return max(excess * excess - max(least * information - excess, 0.0) ** 2, 0.0) / information


@inline
def _credible(information: float, deviation: float) -> float:
    """The share of a ratio that a change of about this size can claim. A vast one in a weak signature is none."""
    return information * deviation**2 / (information * deviation**2 + 1.0)


@inline
def _add_block(
    detector: Detector, own: Onsets, number: int, output: int, space: Record, whitening: Whitening, scratch: Floats
) -> None:
    """A change is in none of what the filters held at its onset, so that is added back. It makes the first jump."""
    innovation = detector.innovations[output, INNOVATION]
    weight = detector.innovations[output, WEIGHT] * detector.trust[output].flown / detector.long_run[output].factor
    sums, signature, slack = own.sums[number, output], scratch[2 * POLES :], detector.slack[output]
    head, count, trust = 1 + space.slopes, 1 + space.slopes + space.controls, detector.trust[output]
    for k in range(count):
        signature[k] = detector.signatures[output, k]
    for pole in range(POLES):
        share = whitening.coefficients[output, pole] * own.onsets[number].decay[pole] * scratch[POLES + pole]
        for k in range(count if share != 0.0 else 0):
            signature[k] += share * own.means[number, output, pole, k]
    strange, unverified = 1.0 / math.sqrt(trust.flown + 1e-12), 1.0 / math.sqrt(trust.verified + 1e-12)
    carried = min(strange, tuning.GAIN_CARRY)
    wrong = effects = 0.0  # a control's error is no change of anything else, even of another's gain
    for k in range(head, count):
        wrong += slack[k] * abs(detector.signatures[output, k])
        effects += detector.signatures[output, k] ** 2
    for k in range(count):
        weighted, error = weight * signature[k], slack[k] * abs(signature[k])
        if k < head:
            error = unverified * error + wrong
        else:
            weighted *= carried
            error += tuning.CROSS_SLACK * math.sqrt(max(effects - detector.signatures[output, k] ** 2, 0.0))
        sums[SCORE, k] += weighted * innovation
        sums[INFORMATION, k] += weighted * signature[k]
        sums[SLACK, k] += abs(weighted) * strange * error


@inline
def _weigh_output(detector: Detector, own: Onsets, number: int, output: int, design: Design, quiet: Floats) -> bool:
    """A control's gain is tested on all outputs together, and the rest on each alone."""
    onset, sums, space, risen = own.onsets[number], own.sums[number, output], design.outputs[output], False
    onset.ratio = max(onset.ratio, _judge(detector, sums, output, 0)[0])
    control = 0
    for k in range(1, 1 + space.slopes):
        index, gain = design.named[output, k - 1], -1
        if control < space.controls and design.controls[output, control] == index:
            gain, control = 1 + space.slopes + control, control + 1
        # An input that only jitters about its mean may be answering the noise.
        if sums[INFORMATION, k] <= (quiet[index] / 2) ** 2 * sums[INFORMATION, 0]:
            continue
        ratio, raised = _judge(detector, sums, output, k)
        onset.ratio, risen = max(onset.ratio, ratio), risen or raised
        if gain >= 0:
            risen |= _judge(detector, sums, output, gain)[1] | _doubt_loss(detector, sums, output, gain)
            for row in range(3):
                detector.by_control[index, row] += sums[row, gain]
    return risen


@inline
def _judge(detector: Detector, sums: Floats, output: int, k: int) -> tuple[float, bool]:
    """One signature's ratio, and whether it has raised `doubt` by much."""
    unit = detector.units[output, k]
    ratio = _ratio(sums[SCORE, k], sums[INFORMATION, k], sums[SLACK, k], tuning.LEAST_CHANGE * unit)
    ratio *= _credible(sums[INFORMATION, k], tuning.OFFSET_DEVIATION * unit)
    if ratio < tuning.DOUBTFUL_RATIO:
        return ratio, False
    chance = 1.0 / (1.0 + math.exp(min((detector.threshold[0] - tuning.DOUBT_MARGIN - ratio) / 2, 100.0)))
    return ratio, _raise_doubt(detector, output, k, chance * (sums[SCORE, k] / sums[INFORMATION, k]) ** 2)


@inline
def _doubt_loss(detector: Detector, sums: Floats, output: int, k: int) -> bool:
    """A loss of effect that chance cannot explain is an error in what is served, even within the slack.

    One that creeps in widens the slack as it grows, and by now it exceeds its mean since the onset.
    """
    information = sums[INFORMATION, k] + 1e-100
    excess = (min(sums[SCORE, k], 0.0) / information) ** 2 - tuning.DOUBTFUL_CHANCES / information
    return _raise_doubt(detector, output, k, tuning.MISFIT_MARGIN * excess)


@inline
def _raise_doubt(detector: Detector, output: int, k: int, doubt: float) -> bool:
    risen = doubt > 2 * detector.doubt[output, k] + detector.slack[output, k] ** 2
    detector.doubt[output, k] = max(detector.doubt[output, k], doubt)
    return bool(risen)


@inline
def add_onset(detector: Detector, own: Onsets, places: Records, means: Floats, start: int, clock: Record) -> None:
    """Start a candidate at the next sample. Of the two nearest each other for their age, the less likely makes room.

    A `start` of 0 is that of the sample which the clock has just counted.
    """
    onsets, place, nearest = own.onsets, 0, np.inf
    for a in range(ONSETS):
        if onsets[a].start < 0 or start - onsets[a].start > tuning.OLDEST_ONSET_S * clock.rate:
            place = a
            break
        for b in range(ONSETS):
            if onsets[b].start > onsets[a].start:
                apart = (onsets[b].start - onsets[a].start) / (start - onsets[b].start)
                if apart < nearest:
                    nearest, place = apart, a if onsets[a].ratio < onsets[b].ratio else b
    onset = onsets[place]
    onset.start, onset.seen, onset.ratio = start, clock.seen - (start == 0), 0.0
    for pole in range(POLES):
        onset.decay[pole] = 1.0
    for output in range(len(places)):
        first, sums = places[output].vector + places[output].offsets, own.sums[place, output]
        for k in range(places[output].rates - places[output].offsets):
            sums[SCORE, k] = sums[INFORMATION, k] = sums[SLACK, k] = 0.0
            for pole in range(POLES):
                centre = detector.centres[output, k] * means[pole, first]
                own.means[place, output, pole, k] = means[pole, first + k] - centre


@inline
def measure_misfit(detector: Detector, own: Onsets, output: int, count: int, seconds: float) -> bool:
    """How far each signature's coefficient is off in a short window, beyond chance. True as for `test`.

    An error where little has been flown raises doubt like any other, but says little about the usual misfit.
    """
    innovation, weight = detector.innovations[output, INNOVATION], detector.innovations[output, WEIGHT]
    window, misfit, trend, risen = own.window[output], detector.misfit[output], detector.trend[output], False
    kept, lasting = math.exp(-seconds / tuning.MISFIT_WINDOW_S), math.exp(-seconds / tuning.TREND_WINDOW_S)
    flown = detector.trust[output].flown
    if weight > 0.0:
        _measure_long_run(detector.long_run[output], innovation * math.sqrt(weight * flown), kept, seconds)
    for k in range(count):
        weighted = weight * detector.signatures[output, k]
        score, information = weighted * innovation, weighted * detector.signatures[output, k]
        window[SCORE, k] = kept * window[SCORE, k] + score + 1e-200
        window[INFORMATION, k] = kept * window[INFORMATION, k] + information + 1e-200
        trend[SCORE, k] = lasting * trend[SCORE, k] + flown * score + 1e-200
        trend[INFORMATION, k] = lasting * trend[INFORMATION, k] + flown * information + 1e-200
        detector.doubt[output, k] = detector.doubt[output, k] * (1.0 - min(seconds / tuning.DOUBT_S, 1.0)) + 1e-200
        chance, square = 0.5 / window[INFORMATION, k], (window[SCORE, k] / window[INFORMATION, k]) ** 2
        expected = max(misfit[MISFIT, k], 0.0) + detector.slack[output, k] ** 2
        worth = flown * (expected / (expected + chance)) ** 2  # a window in which the signature is still says nothing
        if chance < (tuning.LEAST_CHANGE * detector.units[output, k]) ** 2:
            risen |= _raise_doubt(detector, output, k, square - tuning.DOUBTFUL_CHANCES * chance)
        if worth > 1e-4:
            misfit[AGE, k] += worth * seconds
            memory = _memory(misfit[AGE, k])
            share, square = min(worth * seconds / memory, 1.0), min(square, tuning.MISFIT_RISE * (expected + chance))
            misfit[MISFIT, k] += share * (square - chance - misfit[MISFIT, k])
            misfit[CHANCE, k] += share * (chance - misfit[CHANCE, k])
    return risen


@inline
def _memory(age: float) -> float:
    """In seconds, of a measure that is so old. A young one forgets sooner, as the model's first errors fade."""
    return min(tuning.DOUBT_S + tuning.NOISE_MEMORY_SHARE * age, tuning.MISFIT_MEMORY_S)


@inline
def _measure_long_run(run: Record, innovation: float, kept: float, seconds: float) -> None:
    run.sum, run.white, run.age = kept * run.sum + innovation, kept * kept * run.white + 1.0, run.age + seconds
    square = min(run.sum * run.sum / run.white, tuning.MISFIT_RISE * max(run.measured, 1.0))
    run.measured += min(seconds / _memory(run.age), 1.0) * (square - run.measured)
    run.factor += min(seconds / tuning.DOUBT_S, 1.0) * (max(run.measured, 1.0) - run.factor)


def clear_misfit(detector: Detector) -> Floats:
    """The part of it that chance does not explain."""
    return np.maximum(detector.misfit[:, MISFIT] - tuning.MISFIT_CHANCE * detector.misfit[:, CHANCE], 0.0)
