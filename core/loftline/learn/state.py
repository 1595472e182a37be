"""All that the compiled loop works on. Any module may read a part, but only its owner writes it.

The owner is the module that defines it, whose functions others call. Between the loop's calls, these act for theirs:

    estimator.periodic.Estimator        levels, served, store
    noise.model.NoiseModel              scales, whitening, input_noise, first_stage
    noise.excitation.ExcitationMonitor  excitation
    timing.estimates.Timing             alignment
    faults.calibration.Calibration      detector
"""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Records
from loftline.basis.design import Design
from loftline.learn import tuning
from loftline.learn.clock import new_clock
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.estimator.levels import Levels, new_levels, parameters
from loftline.learn.estimator.served import Served, new_served
from loftline.learn.faults.actuators import Actuators, new_actuators
from loftline.learn.faults.changes import Changes, new_changes
from loftline.learn.faults.detector import Detector, new_detector
from loftline.learn.faults.local_gains import LocalGains, new_local_gains
from loftline.learn.hold import Hold, new_hold
from loftline.learn.noise.excitation import Excitation, new_excitation
from loftline.learn.noise.inputs import InputNoise, new_input_noise
from loftline.learn.noise.instruments import FirstStage, new_first_stage
from loftline.learn.noise.scales import SCALES
from loftline.learn.noise.whitening import POLES, Whitening, new_whitening
from loftline.learn.opening import Opening, new_opening
from loftline.learn.rows import Rows, new_rows
from loftline.learn.samples import Store, new_store
from loftline.learn.timing.aligner import Alignment, new_alignment
from loftline.learn.timing.slewing import Slewing, new_slewing
from loftline.saved import Derived


class Scratch(NamedTuple):
    calm: Floats  # (inputs): see `noise.gate.admit`
    aligned: Floats  # (inputs)
    by_gain: Floats  # (inputs)
    gains: Floats  # (inputs)
    y: Floats  # (outputs)
    measured: Floats  # (outputs): see `levels.measure`
    row: Floats
    past: Floats  # see `noise.whitening.predict`
    settings: Floats  # the low-pass's frequency in rad/s, and then each output's longest burst of wild samples


class Work(NamedTuple):
    design: Derived[Design]
    places: Derived[Records]  # see `learn.columns`
    parameters: Derived[Floats]  # the levels' own array of what multiplies those columns
    clock: Records
    scales: Records  # (outputs)
    excitation: Excitation
    alignment: Alignment
    slewing: Slewing
    first_stage: FirstStage
    whitening: Whitening
    input_noise: InputNoise
    opening: Opening
    hold: Hold
    store: Store
    rows: Rows
    levels: Levels
    changes: Changes
    detector: Detector
    local_gains: LocalGains
    actuators: Actuators
    served: Served
    scratch: Derived[Scratch]


def new_work(basis: CoarseBasis, design: Design, places: Records) -> Work:
    layout, spec, (outputs, inputs) = basis.fine, basis.fine.spec, design.named.shape
    levels, gyros = new_levels(basis, design, places), spec.gyro_outputs
    bursts = [1 if entry.differentiate or entry.name in gyros else tuning.BURST_SAMPLES for entry in spec.outputs]
    sizes = inputs, inputs, inputs, inputs, outputs, outputs, places["width"].max() + 2 * POLES, POLES + 1
    return Work(
        design,
        places,
        parameters(levels),
        new_clock(),
        np.zeros(outputs, SCALES),
        new_excitation(layout),
        new_alignment(spec),
        new_slewing(spec),
        new_first_stage(spec),
        new_whitening(outputs),
        new_input_noise(outputs, inputs),
        new_opening(inputs, outputs),
        new_hold(layout),
        new_store(layout),
        new_rows(places),
        levels,
        new_changes(spec),
        new_detector(places, inputs),
        new_local_gains(spec),
        new_actuators(spec),
        new_served(basis, levels),
        Scratch._make(
            [*map(np.zeros, sizes), np.array([tuning.SMOOTHING * (spec.conditioning.cutoff_hz or 0.0), *bursts])]
        ),
    )
