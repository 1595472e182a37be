"""White noise on an input shrinks its slope, and the controls that move with it take up the rest. This undoes that.

The noise adds κ σ² φ' φ'ᵀ to each row's products, where φ' is the row's derivative and κ the filter's gain for it.
So κ σ² φ' f' is added to the right side of the equations, with f' the slope as it stands.
"""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Records
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.noise.whitening import FREQUENCIES, WIDTHS, Whitening, power_gains
from loftline.learn.timing.aligner import RING, Past

# A fourth difference's mean square for white noise of unit variance, and for means of two readings of it.
WHITE_ROUGHNESS, AVERAGED_ROUGHNESS = 70, 7


class InputNoise(NamedTuple):
    samples: Floats  # (1)
    roughness: Floats  # (inputs): the mean square fourth difference of each scaled input
    variances: Floats  # (outputs, inputs): κ σ², for a block's mean times its samples


def new_input_noise(outputs: int, inputs: int) -> InputNoise:
    return InputNoise(np.zeros(1), np.zeros(inputs), np.zeros((outputs, inputs)))


@inline
def observe(noise: InputNoise, past: Past, inputs: Records, rate: float) -> None:
    """No aircraft's own motion shows in a fourth difference."""
    rows, x = past.rows[0], past.x
    if rows < 5:
        return
    noise.samples[0] += 1.0
    for i in range(len(inputs)):
        ends = x[(rows - 1) % RING, i] + x[(rows - 5) % RING, i]
        near = x[(rows - 2) % RING, i] + x[(rows - 4) % RING, i]
        square = ((ends - 4 * near + 6 * x[(rows - 3) % RING, i]) / inputs[i].half_range) ** 2
        if noise.samples[0] > tuning.UNSCREENED_SAMPLES:
            square = min(square, tuning.WILD**2 * noise.roughness[i] + 1e-12)
        noise.roughness[i] += (square - noise.roughness[i]) / min(noise.samples[0], tuning.NOISE_MEMORY_S * rate)


def filtered_variances(noise: InputNoise, whitening: Whitening, block: int, averaged: bool) -> tuple[Floats, Floats]:
    """Each input's noise as it comes, and κ σ² by output. `averaged` rows are means of two readings."""
    passed = np.sin(block * FREQUENCIES / 2) ** 2 / np.sin(FREQUENCIES / 2) ** 2 / block
    if averaged:
        passed *= np.cos(FREQUENCIES / 2) ** 2
    variances = noise.roughness / (AVERAGED_ROUGHNESS if averaged else WHITE_ROUGHNESS)
    return variances, np.outer((WIDTHS * passed) @ power_gains(whitening), variances)
