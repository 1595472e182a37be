"""`Version.evaluate` for points that are on the GPU."""

from math import ceil
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from loftline.arrays import Floats, shape_points
from loftline.basis.layout import Layout
from loftline.basis.tables import Tables
from loftline.cuda import DeviceArray, device
from loftline.cuda.device import as_device_floats, cupy, launch, upload
from loftline.cuda.evaluation_kernel import evaluate_points
from loftline.cuda.evaluation_tables import evaluation_tables, piece_weights
from loftline.errors import InputError
from loftline.results import Estimate, Out


class Published(Protocol):
    """What this needs of a version."""

    @property
    def number(self) -> int: ...
    @property
    def layout(self) -> Layout: ...
    @property
    def tables(self) -> Tables: ...
    @property
    def coefficients(self) -> Floats: ...
    @property
    def affine(self) -> Floats: ...
    @property
    def gains(self) -> Floats: ...
    def evaluate(self, x: Floats) -> Estimate: ...


# Copies on the GPU, which last as long as what they were made from.
_tables: WeakKeyDictionary[Layout, list[DeviceArray]] = WeakKeyDictionary()
_numbers: WeakKeyDictionary[Published, list[DeviceArray]] = WeakKeyDictionary()


def evaluate(version: Published, x: Any, out: Out | None) -> Estimate:
    points = shape_points(as_device_floats(x, "x"), version.layout.spec.input_names)
    lead, (outputs, inputs) = points.shape[:-1], version.gains.shape
    rows: DeviceArray = points.reshape(-1, inputs)
    value, jacobian = cupy.empty((len(rows), outputs)), cupy.empty((len(rows), outputs, inputs))
    inside, spoilt = cupy.empty(len(rows), np.bool_), cupy.zeros(1, np.int32)
    if len(rows):
        arguments = *_resident(version), rows, value, jacobian, inside, spoilt
        launch(evaluate_points, ceil(len(rows) / device.THREADS), arguments)
    if spoilt.get()[0]:
        version.evaluate(rows.get())  # names the row and the cause
        raise InputError("x is so far beyond its ranges that the result overflows")
    shaped = value.reshape(*lead, outputs), jacobian.reshape(*lead, outputs, inputs)
    result = Estimate(*shaped, version.number, inside.reshape(lead))
    return result if out is None else _fill(out, result)


def _resident(version: Published) -> list[DeviceArray]:
    layout = version.layout
    if layout not in _tables:
        _tables[layout] = [upload(array) for array in evaluation_tables(layout, version.tables)]
    if version not in _numbers:
        arrays = (
            version.coefficients if layout.size else np.zeros(1),
            version.affine,
            piece_weights(layout, version.gains),
        )
        _numbers[version] = [upload(array) for array in arrays]
    return _tables[layout] + _numbers[version]


def _fill(out: Any, result: Estimate) -> Estimate:
    buffers = (out.value, out.jacobian) if isinstance(out, Estimate) else out
    shapes = [result.value.shape, result.jacobian.shape]
    if not (
        isinstance(buffers, tuple | list)
        and all(isinstance(buffer, cupy.ndarray) and buffer.dtype == np.float64 for buffer in buffers)
        and [buffer.shape for buffer in buffers] == shapes
    ):
        raise InputError(f"x is on the GPU, so out must hold float64 CuPy arrays of shapes {shapes[0]} and {shapes[1]}")
    buffers[0][...], buffers[1][...] = result.value, result.jacobian
    filled = out if isinstance(out, Estimate) else result
    filled.value, filled.jacobian, filled.version, filled.inside = buffers[0], buffers[1], result.version, result.inside
    return filled
