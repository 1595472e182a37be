"""What a model answers. Clients import these too, so nothing here loads Numba."""

import msgspec
import numpy as np

from loftline.arrays import Flags, Floats


class Estimate(msgspec.Struct, eq=False):
    """The model at some points, all from one version. The leading axes are those of `x`."""

    value: Floats  # (..., outputs)
    jacobian: Floats  # (..., outputs, inputs)
    version: int
    inside: Flags | np.bool_  # (...): every input lies within its range


Out = Estimate | tuple[Floats, Floats]  # what `evaluate` may fill


class Assessment(msgspec.Struct, eq=False):
    """How far the Jacobian at some points can be trusted."""

    jacobian_std: Floats  # (..., outputs, inputs)
    identified: Flags  # (..., outputs, inputs)
    coverage: Floats  # (...), in [0, 1]: how much has been flown nearby
    unavailable: tuple[int, ...] = ()  # the inputs whose actuators do not follow their commands


class Event(msgspec.Struct, frozen=True):
    """A change that the model detected in the system. While it is being followed, a better estimate replaces it."""

    t: float
    outputs: tuple[str, ...]
    kind: str
    number: int  # counts from 1, and is never reused
    sample: int  # how many samples the model had seen
    control: str | None = None  # the one that changed
    gain: float | None = None  # its effect now, as a share of the healthy one


class Measured(msgspec.Struct, frozen=True):
    value: float
    std: float


class ControlHealth(msgspec.Struct, frozen=True):
    gain: Measured
    available: bool  # False while its measured position does not follow its command


class InputTiming(msgspec.Struct, frozen=True):
    delay: Measured  # s from the input to its effect in the outputs; negative if its own sensor is the later
    lag: Measured | None  # s, for a command
    rate_terms: dict[str, Measured]  # by output: the derivative with respect to its rate of change


class Health(msgspec.Struct, frozen=True):
    """What has been learnt about the controls and their timing, by name."""

    controls: dict[str, ControlHealth]
    timing: dict[str, InputTiming]
