"""What has been learnt about each control and each input's timing, in the user's names and units."""

import numpy as np

from loftline.arrays import Floats
from loftline.basis.layout import Layout
from loftline.learn.timing.estimates import Found
from loftline.results import ControlHealth, Health, InputTiming, Measured


def describe(
    layout: Layout, gains: Floats, gain_variance: Floats, shares: Floats, timing: Found, failed: tuple[int, ...]
) -> Health:
    """The first three arrays are by output and input. A gain is the outputs' mean, by these shares."""
    spec, gain = layout.spec, (shares * gains).sum(axis=0)
    deviation = np.sqrt((shares * (gain_variance + (gains - gain) ** 2)).sum(axis=0))
    controls, inputs = {}, {}
    for index, entry in enumerate(spec.inputs):
        named = index in spec.named_inputs
        if entry.control:
            measured = Measured(float(gain[index]) if named else 1.0, float(deviation[index]))
            controls[entry.name] = ControlHealth(measured, index not in failed)
        if named and entry.control:
            healthy_terms = timing.rate_terms[:, :, index].T / layout.half_range[index]
            terms = healthy_terms * np.c_[gains[:, index], abs(gains[:, index])]
            rate_terms = {
                name: Measured(*term) for name, term in zip(spec.output_names, terms.tolist(), strict=True) if term[1]
            }
            delay = Measured(*(timing.delays[:, index] + (entry.delay, 0)).tolist())
            lag = Measured(*timing.lags[:, index].tolist())
            inputs[entry.name] = InputTiming(delay, lag if entry.lag else None, rate_terms)
    return Health(controls, inputs)
