"""What a step must hold before anything is done with it."""

import math
from collections.abc import Callable
from struct import Struct

import numpy as np

from loftline import wire
from loftline.arrays import MAX_MAGNITUDE, require_finite
from loftline.errors import InputError
from loftline.spec import Spec
from loftline_service.problems import Refusal


class StepChecks:
    def __init__(self, spec: Spec, may_write: bool) -> None:
        self._spec, self._may_write = spec, may_write
        self._most_estimates = wire.MAX_FRAME_DERIVATIVES // (len(spec.inputs) * len(spec.outputs))
        # By the sizes of x, y and t in a one-row step that has passed: what reads its numbers.
        self._known: dict[tuple[object, ...], Callable[[bytes], tuple[float, ...]]] = {}

    def rows(self, step: wire.Step) -> int:
        """How many rows a sound step has. Any other is refused."""
        x, y, t = step.x, step.y, step.t
        sizes = len(x), y and len(y), t and len(t)
        # For a control loop's frames, only the numbers are left to check.
        if (read := self._known.get(sizes)) and math.hypot(*read(x + (y or b"") + (t or b""))) <= MAX_MAGNITUDE:
            return 1
        rows = self._check(step)
        if rows == 1:
            self._known[sizes] = Struct(f"<{len(x + (y or b'') + (t or b'')) // wire.FLOAT_BYTES}d").unpack
        return rows

    def _check(self, step: wire.Step) -> int:
        names = self._spec.input_names
        rows, extra = divmod(len(step.x), wire.FLOAT_BYTES * len(names))
        if extra or not rows:
            raise InputError(f"x has {len(step.x)} bytes; a row is {len(names)} float64: {', '.join(names)}")
        if rows > wire.MAX_FRAME_ROWS or (rows > self._most_estimates and step.estimate == "all"):
            most = min(wire.MAX_FRAME_ROWS, self._most_estimates if step.estimate == "all" else rows)
            raise Refusal(413, f"the frame has {rows:,} rows; the limit is {most:,}")
        _check_block(step.x, rows, "x", names)
        if step.t is not None:
            _check_block(step.t, rows, "t", ("t",))
        if step.y is not None:
            if not self._may_write:
                raise Refusal(403, wire.READ_ONLY)
            _check_block(step.y, rows, "y", self._spec.output_names)
            if step.t is None and self._spec.needs_time:
                raise InputError(wire.TIME_MISSING)
        return rows


def _check_block(data: bytes, rows: int, label: str, names: tuple[str, ...]) -> None:
    if len(data) != rows * len(names) * wire.FLOAT_BYTES:
        raise InputError(f"{label} has {len(data)} bytes; it needs {rows} rows of float64: {', '.join(names)}")
    require_finite(np.frombuffer(data).reshape(rows, -1), label, names, gaps=label == "y")
