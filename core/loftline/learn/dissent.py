"""Doubts that the tracker's gains leave out: a change that it has missed, and a reversal that is no gain."""

from loftline.arrays import Floats
from loftline.basis.tables import Tables
from loftline.jit import EntryPoint, brief, inline, kernel
from loftline.learn.detector import Z_RESIDUAL, Z_SQUARED, Detector, Z, centred_sums
from loftline.learn.hypotheses import LEAST_SPREAD
from loftline.learn.state import Work
from loftline.packed import Packed, unpack

# A change that raised no alarm shows as residuals that follow a control's effect, in these windows of the detector.
DISSENT_WINDOWS = 1, 2
# That counts once it explains this many times the variance left, and this many yardsticks, and this change of gain.
DISSENT_SIGNIFICANCE, LEAST_DISSENT, LEAST_GAIN_DISSENT = 10.0, 0.02, 0.05
# The splines bend to meet it, so the gain is in doubt by this many times what shows: with ADAM alone, and polished.
HIDDEN_DISSENT = 4.0, 2.0
BENT_SHARE = 0.5  # of that effect, which may have gone into any other input's derivative
LOPSIDED_DOUBT = 0.15  # in a reversed control's gain, where its splines cannot be mirrored


@EntryPoint
@brief
@kernel
def add_dissent(work: Packed[Work], deviations: Floats, gain_variance: Floats, slope_variance: Floats) -> None:
    """All three are by output and input."""
    design, memory, _, _ = unpack(work)
    detector, levels, places, gains = memory.detector, memory.levels, memory.kalman.places, memory.surface.gains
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
        motion, along = centred_sums(sums, regressor, weight)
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
