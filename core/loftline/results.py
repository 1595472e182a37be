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


class Assessment(msgspec.Struct, eq=False):
    """How far the Jacobian at some points can be trusted."""

    jacobian_std: Floats  # (..., outputs, inputs)
    identified: Flags  # (..., outputs, inputs)
    coverage: Floats  # (...), in [0, 1]: how much has been flown nearby


class Event(msgspec.Struct, frozen=True):
    """A change that the model detected in the system."""

    t: float
    outputs: tuple[str, ...]
    kind: str
    number: int  # counts from 1, and is never reused
    sample: int  # how many samples the model had seen
