"""Gathers what `learn.trust` needs from the learner's state."""

import numpy as np

from loftline.arrays import Floats, Records
from loftline.basis.design import Design
from loftline.basis.layout import Layout
from loftline.basis.tables import Tables
from loftline.jit import EntryPoint, inline, kernel
from loftline.learn.adam import AFFINE_DECAY_STEPS, AFFINE_RATE, SPLINE_RATE
from loftline.learn.detector import Z_RESIDUAL, Z_SQUARED, Detector, Z
from loftline.learn.hypotheses import LEAST_SPREAD
from loftline.learn.levels import UNSCREENED, noise_correlation
from loftline.learn.spread import LEAST_OWN_MOTION, Spread
from loftline.learn.state import Memory
from loftline.learn.tracker import Tracker
from loftline.learn.trust import Doubts, Evidence
from loftline.optimum.prior import AFFINE_VARIANCE

LEAST_SAMPLES = 50  # before which the noise is too uncertain to call anything identified
# ADAM never settles: a coefficient's variance is about this many times its step times the noise's deviation.
SPLINE_JITTER, AFFINE_JITTER = 0.4, 0.6
# A change that raised no alarm shows as residuals that follow a control's effect, in these windows of the detector.
DISSENT_WINDOWS = 1, 2
# That counts once it explains this many times the variance left, and this many yardsticks, and this change of gain.
DISSENT_SIGNIFICANCE, LEAST_DISSENT, LEAST_GAIN_DISSENT = 10.0, 0.02, 0.05
# The splines bend to meet it, so the gain is in doubt by this many times what shows: with ADAM alone, and polished.
HIDDEN_DISSENT = 4.0, 2.0
BENT_SHARE = 0.5  # of that effect, which may have gone into any other input's derivative
LOPSIDED_DOUBT = 0.15  # in a reversed control's gain, where its splines cannot be mirrored


def typical_blocks(layout: Layout) -> Floats:
    """The mean number of coefficients in a cell, for each output."""
    return np.array([np.mean([term.block for term in terms] or [1]) for terms in layout.spec.terms])


def gather(memory: Memory, tracker: Tracker, spread: Spread, amplitudes: Floats, blocks: Floats) -> Evidence:
    levels, surface, kalman = memory.levels, memory.surface, memory.kalman
    count, variance, polished = levels["count"], levels["variance"].copy(), kalman.places["size"] > 0
    unit = np.where(polished, kalman.tracks["unit"] / levels["correlation"], levels["noise"])
    unit *= [noise_correlation(level) for level in levels]
    slope_variance, jitter = np.zeros_like(spread.own_motion), np.zeros((len(unit), 2))
    if not polished.all():
        shake, steps = np.sqrt(variance * levels["noise"]), memory.adam.affine_steps
        jitter[:, 0], jitter[:, 1] = SPLINE_JITTER * SPLINE_RATE * shake, blocks * steps / np.maximum(count, 1)
        restless = AFFINE_JITTER * AFFINE_RATE / np.sqrt(1 + steps / AFFINE_DECAY_STEPS) * shake * count
        slope_variance = (~polished * (unit + restless))[:, None] / np.maximum(spread.own_motion, LEAST_OWN_MOTION)
    unexcited = AFFINE_VARIANCE * amplitudes[:, None] ** 2
    slope_variance = tracker.estimates.slope_variance + np.where(spread.separable, slope_variance, unexcited)
    gain_variance = tracker.estimates.gain_variance.copy()
    found = memory.detector, levels, kalman.places, surface.gains, spread.deviation
    _doubt_changes(tracker.design, *found, gain_variance, slope_variance)
    doubts = Doubts(
        known=count >= UNSCREENED / 2,
        jitter=jitter,
        unit=unit,
        variance=variance,
        slope_variance=slope_variance,
        gain_variance=gain_variance,
        separable=spread.separable & ((count >= LEAST_SAMPLES) & (levels["noise"] <= 2 * variance))[:, None],
        affine=surface.affine.copy(),
    )
    return Evidence(doubts, kalman.places, kalman.covariance, surface.visits, surface.mass)


@EntryPoint
@kernel
def _doubt_changes(
    design: Design,
    detector: Detector,
    levels: Records,
    places: Records,
    gains: Floats,
    deviations: Floats,
    gain_variance: Floats,
    slope_variance: Floats,
) -> None:
    """Add what the tracker's gains leave out: a change that it has missed, and a reversal that is no gain."""
    for output in range(len(levels)):
        space, polished, bent = design.outputs[output], places[output].size > 0, 0.0
        hidden = HIDDEN_DISSENT[int(polished)] ** 2
        for k in range(space.controls):
            control = design.controls[output, k]
            change, effect = _dissent(detector, output, 1 + space.slopes + k, levels[output].yardstick)
            gain_variance[output, control] += hidden * change
            bent = max(bent, BENT_SHARE**2 * hidden * effect)
            if not polished and gains[output, control] < 0.0 and _is_axis(design.tables, output, control):
                gain_variance[output, control] += (LOPSIDED_DOUBT * gains[output, control]) ** 2
        for index in design.named[output, : space.slopes]:
            slope_variance[output, index] += bent / max(deviations[output, index], LEAST_SPREAD) ** 2


@inline
def _dissent(detector: Detector, output: int, regressor: int, yardstick: float) -> tuple[float, float]:
    """The squared change of one gain that the latest residuals ask for, and the variance of its effect."""
    change = effect = 0.0
    for number in DISSENT_WINDOWS:
        sums, squares = detector.window_sums[output, number], detector.windows[output, number].squares
        weight = max(sums[Z, 0], 1e-300)
        mean = sums[Z, regressor] / weight
        motion = sums[Z_SQUARED, regressor] - mean * sums[Z, regressor]
        along = sums[Z_RESIDUAL, regressor] - mean * sums[Z_RESIDUAL, 0]
        if weight < 1.0 or motion <= 1e-10 * sums[Z_SQUARED, regressor] or abs(along) <= LEAST_GAIN_DISSENT * motion:
            continue
        energy = along * (along / motion)
        left = (squares - sums[Z_RESIDUAL, 0] ** 2 / weight - energy) / weight
        excess = energy - max(DISSENT_SIGNIFICANCE * left, LEAST_DISSENT**2 * yardstick * weight)
        change, effect = max(change, excess / motion), max(effect, excess / weight)
    return change, effect


@inline
def _is_axis(tables: Tables, output: int, index: int) -> bool:
    for number in range(tables.first_piece[output], tables.first_piece[output + 1]):
        piece = tables.pieces[number]
        for axis in range(piece.rank):
            if tables.slots[piece.slot[axis]].input == index:
                return True
    return False
