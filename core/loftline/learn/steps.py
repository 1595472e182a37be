"""The quickest sign of a fault: the model's own errors vary smoothly with the state, but a fault makes them jump."""

import numpy as np

from loftline.basis.row import Record
from loftline.jit import kernel
from loftline.learn.levels import RECENT

STEP_SAMPLES = 4  # that must all lie on one side of the earlier ones
RISE_SAMPLES = 2  # skipped before those, as a filter spreads a step
STEP_SPAN = STEP_SAMPLES + RISE_SAMPLES
EARLIER_SAMPLES = RECENT - STEP_SPAN
STEP_RANGE = 0.3, 100.0  # in yardsticks: a smaller step can wait, and a larger one is no aerodynamics
CLEAR_STEP = 6.0  # times the usual step's root mean square, and the earlier residuals' own scatter
EFFECT_ERROR = 0.4  # a healthy model may be this wrong about a control, and its residual then steps when that does
SCATTER_SHARE = 0.4  # of their variance, which keeps a steady ramp from passing
EVEN_STEP = 0.3  # the least share of the step that each of its samples shows
USUAL_MEMORY, TRAINING = 1000.0, 50.0  # samples


@kernel
def sees_step(level: Record, seen: int, commanded: float) -> bool:
    """Whether the last few residuals have jumped together, while the controls' effects moved by `commanded`."""
    earlier = squares = 0.0
    for back in range(RECENT - EARLIER_SAMPLES, RECENT):
        residual = level.recent[(seen - back) % RECENT]
        earlier += residual / EARLIER_SAMPLES
        squares += residual * residual / EARLIER_SAMPLES
    step, lowest, highest = 0.0, np.inf, -np.inf
    for back in range(STEP_SAMPLES):
        away = level.recent[(seen - back) % RECENT] - earlier
        step, lowest, highest = step + away / STEP_SAMPLES, min(lowest, away), max(highest, away)
    louder = max(level.local_noise / (level.noise + 1e-300), 1.0)
    usual = max(louder * level.usual_step, (squares - earlier * earlier) * SCATTER_SHARE)
    trained = level.count > TRAINING
    if (
        trained
        and step * step > CLEAR_STEP**2 * usual
        and STEP_RANGE[0] ** 2 * level.yardstick < step * step * np.sqrt(level.credit)
        and abs(step) > EFFECT_ERROR * commanded
        and step * step < STEP_RANGE[1] ** 2 * level.yardstick
        and min(lowest / step, highest / step) > EVEN_STEP
    ):
        return True
    capped = min(step * step, CLEAR_STEP**2 / 2 * level.usual_step if trained and level.usual_step else level.variance)
    level.usual_step += (capped - level.usual_step) / min(1 + level.count / 5, USUAL_MEMORY)
    return False
