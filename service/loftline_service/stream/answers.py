"""The estimates for one connection's steps."""

import math
from typing import Any

import numpy as np

from loftline import wire
from loftline.conditioning import Actuators
from loftline.errors import InputError
from loftline.publish import Readout, Version
from loftline.spec import Spec


class Answers:
    def __init__(self, spec: Spec) -> None:
        self._spec, self._row_bytes = spec, wire.FLOAT_BYTES * len(spec.inputs)
        self._actuators, self._time = Actuators(spec), -math.inf
        self._one_row = self._blank(1)

    def to(self, step: wire.Step, version: Version) -> wire.Answer | None:
        """The answer to a checked step, without its marks. It must be encoded before the next is asked for."""
        x = self._positions(step, version) if self._actuators.active else step.x
        if step.estimate == "none":
            return None
        if step.estimate == "last":
            x = x[-self._row_bytes :]
        readout, answer = self._one_row if len(x) == self._row_bytes else self._blank(len(x) // self._row_bytes)
        answer.x[:] = x  # type: ignore[index]
        try:
            version.read(readout)
        except InputError:
            self._actuators = Actuators(self._spec)  # they must not go on from so wild a command
            raise
        answer.version, answer.unavailable = version.number, version.trust.unavailable
        return answer

    def _blank(self, rows: int) -> tuple[Readout, wire.Answer]:
        """The answer's fields are views of the readout's arrays."""
        readout = Readout(rows, len(self._spec.outputs), len(self._spec.inputs))
        views: dict[str, Any] = {name: getattr(readout, name).data.cast("B") for name in wire.ANSWER_ARRAYS}
        return readout, wire.Answer(accepted=0, stored=0, learnt=0, version=0, **views)

    def _positions(self, step: wire.Step, version: Version) -> bytes:
        t = None if step.t is None else np.frombuffer(bytearray(step.t))
        # Rows sent again ask for no estimate, and the actuators may have moved past them.
        if step.estimate == "none" and (t is None or t[0] <= self._time):
            return step.x
        self._actuators.use_lags(version.trust.lags)
        positions = self._actuators.advance(np.frombuffer(step.x), t)
        self._time = self._time if t is None else t[-1]
        return positions.tobytes()
