"""MATLAB files: SciPy reads those up to version 7, and h5py version 7.3."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import matfile_version

from loftline.arrays import Floats
from loftline.errors import needs_extra
from loftline.logs.channels import Channel, LogError, Progress
from loftline.logs.formats.damage import reading_as

_HDF5_VERSION = 2


class MatlabLog:
    """Each vector is a channel, and so is each column of a matrix: `u[0]`, `u[1]`. Structures are groups."""

    def __init__(self, path: Path) -> None:
        with reading_as("a MATLAB file"), path.open("rb") as file:
            if matfile_version(file)[0] == _HDF5_VERSION:
                with needs_extra("logs"):
                    import h5py
                with h5py.File(path) as variables:
                    self._arrays = dict(_signals(variables, ""))
            else:
                self._arrays = dict(_signals(loadmat(file, simplify_cells=True), ""))
        if not self._arrays:
            raise LogError(
                "it holds no numeric vectors. Only MATLAB can read a table, timetable or timeseries: "
                "save its columns as vectors, or write it with parquetwrite"
            )
        self.channels = list(self._arrays)
        self.notes: list[str] = []

    def read(self, channels: Sequence[Channel], progress: Progress) -> list[Floats]:
        return [self._arrays[channel].astype(np.float64) for channel in channels]


def _signals(variables: Mapping[str, Any], group: str) -> Iterator[tuple[Channel, Any]]:
    for name, value in variables.items():
        attributes = getattr(value, "attrs", {})
        if name.startswith(("__", "#")) or "MATLAB_object_decode" in attributes:
            continue
        if isinstance(value, Mapping):
            yield from _signals(value, f"{group}.{name}" if group else name)
        elif isinstance(value, list):  # a structure array
            yield from _signals({f"{name}[{index}]": item for index, item in enumerate(value)}, group)
        elif attributes.get("MATLAB_class") != b"char" and (array := np.squeeze(value)).dtype.kind in "fiub":
            if array.ndim == 1:
                yield Channel(name, group=group, aliases=(name,)), array
            elif array.ndim == 2:  # time runs along the longer side
                for index, column in enumerate(array.T if array.shape[0] >= array.shape[1] else array):
                    yield Channel(f"{name}[{index}]", group=group, aliases=(f"{name}[{index}]",)), column
