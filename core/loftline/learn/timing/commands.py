"""What feedback does to a command's slope by way of its learnt lag.

A command that answers gusts carries their past, so its rate and lag columns foretell the residual. That shortens the
lag or trades it for delay, and the slope falls with it. Instruments do not stop it, as they act on values alone.
"""

import numpy as np

from loftline.arrays import Flags, Floats, Records
from loftline.learn import tuning
from loftline.learn.estimator.periodic import Estimator


def ambiguity(inputs: Records, commands: Flags, estimator: Estimator, period: float) -> Floats:
    """By output and input: the share of a slope that hangs on the doubtful part of its lateness."""
    ratio = np.maximum(estimator.noise_to_unique, estimator.noise_to_motion)
    change = inputs["lag"] - inputs["declared"]
    feigned = period * (ratio / np.hypot(estimator.slopes, ratio + 1e-100)) ** 2  # s that feedback could explain
    of_lag = np.maximum(
        tuning.DOUBTFUL_LAG_SHARE * np.minimum(abs(change), inputs["lag"]), np.minimum(-change, feigned)
    )
    doubtful = np.minimum(abs(inputs["shift"]) + of_lag, tuning.MOST_FEIGNED_LAG * feigned) * commands
    # The first order alone would shrink just when all of a lag has been taken for delay.
    longer, served = (np.hypot(period, inputs["lag"] + more) + 1e-100 for more in (doubtful, 0.0))
    return np.asarray(np.maximum(longer / served - 1, doubtful * estimator.slope_by_lag))


def bias_shares(inputs: Records, commands: Flags, instrumented: bool, period: float) -> Floats:
    """By input: the share of feedback's worst bias that counts as a deviation."""
    plain, measured, commanded = tuning.BIAS_SHARES
    lateness = (inputs["lag"] + inputs["shift"].clip(0)) * commands
    by_lag = tuning.TIMING_BIAS * lateness * period / (period**2 + lateness**2 + 1e-300)
    return np.asarray(by_lag + (np.where(commands, commanded, measured) if instrumented else plain))
