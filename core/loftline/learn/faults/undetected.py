"""A change that raised no alarm still shows, as residuals that follow a control's effect. It widens the variances."""

from loftline.arrays import Floats
from loftline.basis.design import Design
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.faults.detector import Z_RESIDUAL, Z_SQUARED, Detector, Z, centred_sums
from loftline.learn.faults.watch import Faults


@inline
def add_undetected(
    faults: Faults, design: Design, deviations: Floats, gain_variance: Floats, slope_variance: Floats
) -> None:
    """The last three are by output and input."""
    for output in range(len(deviations)):
        space, bent = design.outputs[output], 0.0
        for k in range(space.controls):
            change, effect = _apparent(faults.detector, output, 1 + space.slopes + k, faults.predictive[output].scale)
            gain_variance[output, design.controls[output, k]] += tuning.HIDDEN_CHANGE**2 * change
            bent = max(bent, (tuning.BENT_SHARE * tuning.HIDDEN_CHANGE) ** 2 * effect)
        for index in design.named[output, : space.slopes]:
            slope_variance[output, index] += bent / max(deviations[output, index], tuning.LEAST_SPREAD) ** 2


@inline
def _apparent(detector: Detector, output: int, regressor: int, scale: float) -> tuple[float, float]:
    """The squared change of one gain that the latest residuals ask for, and the variance of its effect."""
    change = effect = 0.0
    for number in tuning.UNDETECTED_WINDOWS:
        sums, squares = detector.window_sums[output, number], detector.windows[output, number].squares
        weight = max(sums[Z, 0], 1e-300)
        motion, along = centred_sums(sums, regressor, weight)
        if weight < 1.0 or motion <= 1e-10 * sums[Z_SQUARED, regressor] or abs(along) <= tuning.GAIN_SLACK * motion:
            continue
        energy = along * (along / motion)
        left = (squares - sums[Z_RESIDUAL, 0] ** 2 / weight - energy) / weight
        excess = energy - max(tuning.UNDETECTED_SIGNIFICANCE * left, tuning.LEAST_TYPICAL**2 * scale * weight)
        change, effect = max(change, excess / motion), max(effect, excess / weight)
    return change, effect
