"""What weighs the data against the prior."""

import numpy as np

from loftline.arrays import Floats
from loftline.basis.layout import Layout

# Inputs that have moved less than this share of their half range say nothing about the output's full swing.
MIN_SPREAD = 0.01


def nominal_parameters(layout: Layout, output: int, size: int) -> Floats:
    """The first `size` parameters of the model that the spec's nominal derivatives make, which is 0 at neutral."""
    spec, named = layout.spec, list(layout.spec.slopes[output])
    derivatives = np.array([spec.outputs[output].nominal.get(spec.input_names[index], 0.0) for index in named])
    parameters = np.zeros(size)
    parameters[0] = derivatives @ (layout.centre - layout.neutral)[named]
    parameters[1 : 1 + len(named)] = derivatives * layout.half_range[named]
    return parameters


def amplitude(deviation: float, spreads: Floats) -> float:
    """From the output's standard deviation, and its inputs' in half ranges."""
    return deviation / float(np.clip(spreads.max(), MIN_SPREAD, 1.0))
