"""How much a residual says about a fault: little where the model's own predictive variance is large."""

import numpy as np

from loftline.basis.row import Record
from loftline.jit import inline
from loftline.learn import tuning

PREDICTIVE = np.dtype(
    [
        ("leverage", "f8"),  # the model's variance where the last block was, over that block's noise
        ("local_leverage", "f8"),  # the detail's part of that
        ("weight", "f8"),  # from 0 to 1: how well the model should know the present place
        ("lasting_weight", "f8"),  # the same, but slow to recover
        ("verified", "f8"),  # from 0 to 1: how surely a sudden change that is no gain is no feature of the system
        ("scale", "f8"),  # the square of the size that changes are measured against
        ("exploring", "f8"),  # samples left, after an input first moved, in which no error is a surprise
        ("usual_visits", "f8"),
    ]
)


@inline
def start_exploring(predictive: Record, rate: float) -> None:
    predictive.exploring, predictive.weight = max(tuning.EXPLORING_S * rate, tuning.LEAST_EXPLORING_SAMPLES), 0.0


@inline
def end_block(
    predictive: Record, rate: float, visits: float, verified: float, variance: float, effects: float, bare: bool
) -> None:
    """`visits` is negative if nothing was learnt. `effects` is the variance of the controls' effects."""
    excess = max(predictive.local_leverage - tuning.MOST_LOCAL_LEVERAGE, 0.0)
    leverage, verified = predictive.leverage - excess, verified / (1.0 + tuning.LEVERAGE_MARGIN * excess)
    weight = (predictive.exploring == 0.0) / (1.0 + tuning.LEVERAGE_MARGIN * leverage)
    block_s = tuning.BLOCK_SAMPLES / rate
    if visits >= 0.0:
        predictive.usual_visits += block_s / tuning.VISITS_MEMORY_S * (visits - predictive.usual_visits)
        familiar = min(tuning.FAMILIAR_S * rate, tuning.FAMILIAR_SHARE * predictive.usual_visits)
        weight *= (visits**2 + 1e-9) / (visits**2 + familiar**2 + 1e-9)
    predictive.exploring = max(predictive.exploring - tuning.BLOCK_SAMPLES, 0.0)
    predictive.verified = min(verified, predictive.verified + block_s / tuning.UNVERIFIED_S)
    predictive.weight = weight
    predictive.lasting_weight = min(weight, predictive.lasting_weight + block_s / tuning.STRANGE_PLACE_S)
    predictive.scale = max(variance, tuning.EFFECT_SHARE**2 * effects)
    if bare:
        known = np.sqrt(max(predictive.lasting_weight, weight / tuning.BARE_MARGIN[1] ** 2))
        predictive.scale *= tuning.BARE_MARGIN[0] ** 2 / max(known, tuning.BARE_MARGIN[1] ** -2)
