"""What a link answers."""

from functools import cached_property
from time import monotonic

import numpy as np
from msgspec.structs import replace
from numpy import ndarray

from loftline import wire
from loftline.arrays import Flags, Floats

_FLOAT = np.dtype(np.float64)


class Reply:
    """The model at some points, all from one version. The leading axis, if any, is that of the `x` asked about.

    `value` is (..., outputs) and `jacobian` is (..., outputs, inputs). `age` is the time in seconds from asking the
    service to getting this object, and `behind` the flight time that the model has yet to learn. `unavailable` lists
    the inputs whose actuators have failed. The other fields are unpacked when they are first read.
    """

    def __init__(self, answer: wire.Answer, shape: tuple[int, ...], asked: float) -> None:
        self._answer, self._shape = answer, shape
        self.version, self.unavailable, self.behind = answer.version, answer.unavailable, answer.behind
        self.value: Floats = ndarray(shape[:-1], _FLOAT, bytearray(answer.value))
        self.jacobian: Floats = ndarray(shape, _FLOAT, bytearray(answer.jacobian))
        self.age = monotonic() - asked

    @cached_property
    def x(self) -> Floats:
        """Where the model was evaluated: a lagged or limited input is its actuator's position."""
        return _unpack(self._answer.x, np.float64, (*self._shape[:-2], self._shape[-1]))

    @cached_property
    def inside(self) -> Flags | np.bool_:
        return _unpack(self._answer.inside, np.bool_, self._shape[:-2])[()]

    @cached_property
    def jacobian_std(self) -> Floats:
        return _unpack(self._answer.jacobian_std, np.float64, self._shape)

    @cached_property
    def identified(self) -> Flags:
        return _unpack(self._answer.identified, np.bool_, self._shape)

    @cached_property
    def coverage(self) -> Floats:
        return _unpack(self._answer.coverage, np.float64, self._shape[:-2])[()]

    def __repr__(self) -> str:
        return f"Reply(value={self.value!r}, jacobian={self.jacobian!r}, version={self.version}, age={self.age:.3g})"


def _unpack(data: bytes, kind: type, shape: tuple[int, ...]) -> np.ndarray:
    return np.ndarray(shape, kind, bytearray(data))


def last_row(answer: wire.Answer, inputs: int, copies: int = 1) -> wire.Answer:
    """An answer that holds only its last point, so many times over."""
    rows = len(answer.x) // (wire.FLOAT_BYTES * inputs)
    if rows == copies == 1:
        return answer
    blocks = {field: getattr(answer, field) for field in wire.ANSWER_ARRAYS}
    return replace(answer, **{field: block[-len(block) // rows :] * copies for field, block in blocks.items()})
