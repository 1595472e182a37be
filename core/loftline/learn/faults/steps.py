"""The quickest sign of a fault: the model's own errors vary smoothly with the state, but a fault makes them jump."""

import numpy as np

from loftline.arrays import Floats
from loftline.basis.row import Record
from loftline.jit import kernel
from loftline.learn import tuning
from loftline.learn.tuning import RECENT_SAMPLES as RECENT
from loftline.learn.tuning import STEP_SAMPLES

STEP_SPAN = STEP_SAMPLES + tuning.RISE_SAMPLES
EARLIER_SAMPLES = RECENT - STEP_SPAN


@kernel
def sees_step(
    usual_steps: Floats, output: int, statistics: Record, predictive: Record, clock: Record, commanded: float
) -> bool:
    """Whether the last few residuals have jumped together, while the controls' effects moved by `commanded`."""
    earlier = squares = 0.0
    for back in range(STEP_SPAN, RECENT):
        residual = statistics.recent[(clock.seen - back) % RECENT]
        earlier += residual / EARLIER_SAMPLES
        squares += residual * residual / EARLIER_SAMPLES
    step, lowest, highest = 0.0, np.inf, -np.inf
    for back in range(STEP_SAMPLES):
        away = statistics.recent[(clock.seen - back) % RECENT] - earlier
        step, lowest, highest = step + away / STEP_SAMPLES, min(lowest, away), max(highest, away)
    louder, usual = max(statistics.local_noise / (statistics.noise + 1e-300), 1.0), usual_steps[output]
    trained = statistics.count > tuning.LEAST_SAMPLES
    if (
        trained
        and step * step > tuning.CLEAR_STEP**2 * max(louder * usual, (squares - earlier**2) * tuning.SCATTER_SHARE)
        and tuning.STEP_RANGE[0] ** 2 * predictive.scale
        < step * step * np.sqrt(predictive.weight * predictive.verified)
        and abs(step) > tuning.EFFECT_ERROR * commanded
        and step * step < tuning.STEP_RANGE[1] ** 2 * predictive.scale
        and min(lowest / step, highest / step) > tuning.EVEN_STEP
    ):
        return True
    capped = min(step * step, tuning.CLEAR_STEP**2 / 2 * usual if trained and usual else statistics.variance)
    memory = min(1 + tuning.NOISE_MEMORY_SHARE * statistics.count, tuning.STEP_MEMORY_S * clock.rate)
    usual_steps[output] += (capped - usual) / memory
    return False
