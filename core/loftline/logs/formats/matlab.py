"""MATLAB and HDF5 files. SciPy reads those up to version 7, h5py version 7.3, and mat-io those that hold tables."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat

from loftline.arrays import Floats
from loftline.errors import needs_extra
from loftline.logs.channels import Channel, LogError, Progress, in_group, labelled
from loftline.logs.formats.damage import reading_as
from loftline.logs.formats.matlab_values import Stored, from_hdf5, from_matio

_HEADER_BYTES = 128
_OBJECTS_OFFSET, _VERSION = slice(116, 124), slice(124, _HEADER_BYTES)  # in it; the first is blank with no objects
_VERSION_7_3 = (b"\0\2IM", b"\2\0MI")  # in either byte order
_NUMERIC = ("double", "single", "logical", "int", "uint")

Signals = Iterator[tuple[Channel, Callable[[], Any]]]


class MatlabLog:
    """A vector is a channel, and so is each column of a matrix or table: `u[0]`, `u[1]`. Structures are groups."""

    def __init__(self, path: Path) -> None:
        self.notes: list[str] = []
        with reading_as("a MATLAB file"):
            variables = _variables(path)
            self._alone = sum(not name.startswith(("__", "#")) for name in variables) == 1
            self._readers = dict(self._signals(variables, ""))
        if not self._readers:
            raise LogError("; ".join(["it holds no numeric vectors or tables", *self.notes[:1]]))
        self.channels = list(self._readers)

    def read(self, channels: Sequence[Channel], progress: Progress) -> list[Floats]:
        with reading_as("a MATLAB file"):
            return [np.array(self._readers[channel](), np.float64) for channel in channels]

    def _signals(self, variables: Mapping[str, Any], group: str) -> Signals:
        label = variables.get("label")  # Simulink names a logged signal there
        for name, value in variables.items():
            whole = f"{group}.{name}" if group else name
            if name.startswith(("__", "#")):
                continue
            if isinstance(value, list) and all(isinstance(item, Mapping) for item in value):
                value = _by_field(value) or value
            if isinstance(value, Mapping):
                yield from self._signals(value, whole)
            elif isinstance(value, list):
                yield from self._signals({f"{name}[{index}]": item for index, item in enumerate(value)}, group)
            elif hasattr(value, "columns"):
                yield from _table_signals(value, whole, self._alone and not group)
            elif hasattr(value, "classname"):
                self.notes.append(f"{whole} is a {value.classname}, which only MATLAB reads: save it as a timetable")
            elif isinstance(value, Stored) or (isinstance(value, np.ndarray) and value.dtype.kind in "fiub"):
                alias = label if name == "values" and isinstance(label, str) and label else name
                for index, read in _vectors(value):
                    yield Channel(name + index, group=group, aliases=(alias + index,)), read


def _variables(path: Path) -> Mapping[str, Any]:
    """Plain arrays stay on disk until they are read. Structures before version 7.3, and tables, are stored whole."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if header.startswith(b"\x89HDF") or header[_VERSION] in _VERSION_7_3:
        with needs_extra("logs"):
            import h5py
        with h5py.File(path) as file:
            if "#subsystem#" not in file:
                return dict(from_hdf5(file, path))
    elif not (header.startswith(b"MATLAB") and header[_OBJECTS_OFFSET].strip(b"\0 ")):
        load = partial(loadmat, str(path), appendmat=False, simplify_cells=True)
        listed = whosmat(str(path), appendmat=False)
        whole = load(variable_names=[name for name, _, kind in listed if not kind.startswith(_NUMERIC)])
        return {
            name: whole[name] if name in whole else Stored(shape, partial(_variable, load, name))
            for name, shape, _ in listed
        }
    # It warns of a pandas option as it loads, and of objects that it leaves opaque, which get a note.
    with needs_extra("logs"), warnings.catch_warnings(action="ignore"):
        from matio import load_from_mat

        return dict(from_matio(load_from_mat(path, add_table_attrs=True)))


def _variable(load: Callable[..., Any], name: str) -> Any:
    return load(variable_names=[name])[name]


def _vectors(value: Any) -> Iterator[tuple[str, Callable[[], Any]]]:
    """A vector, or the columns of a matrix, in which time runs along the longer side."""
    shape = [size for size in value.shape if size != 1]
    load = value.load if isinstance(value, Stored) else lambda: value

    def column(index: int) -> Any:
        return np.squeeze(load()).take(index, axis=int(shape[0] >= shape[1]))

    if len(shape) == 1 and shape[0]:
        yield "", lambda: np.ravel(load())
    elif len(shape) == 2:
        yield from ((f"[{index}]", partial(column, index)) for index in range(min(shape)))


def _by_field(items: list[Any]) -> dict[str, Any]:
    """A structure array that has one element a sample, as a structure of vectors."""
    columns = {name: [item.get(name) for item in items] for name in (items[0] if items else ())}
    if any(
        isinstance(cell, Stored | Mapping | list) or np.size(cell) > 1 for cells in columns.values() for cell in cells
    ):
        return {}
    return {name: np.array(cells) for name, cells in columns.items() if all(np.size(cell) for cell in cells)}


def _table_signals(table: Any, name: str, alone: bool) -> Signals:
    units = table.attrs.get("VariableUnits") or table.attrs.get("varUnits") or []
    headings = list(map(str, table.columns))
    channels = labelled(headings, units if len(units) == len(headings) else [""] * len(headings))
    columns = [table.iloc[:, index].to_numpy() for index in range(len(headings))]
    if table.index.dtype.kind in "mM":  # a timetable
        channels, columns = [Channel(table.index.name or "Time"), *channels], [table.index.to_numpy(), *columns]
    for channel, values in zip(channels, columns, strict=True):
        if values.dtype.kind in "mM":
            since = values - np.datetime64(0, "s") if values.dtype.kind == "M" else values
            channel, values = replace(channel, unit="s", clock=True), since / np.timedelta64(1, "s")
        elif values.dtype.kind not in "fiub":
            channel, values = replace(channel, text=True), np.full(len(values), np.nan)
        yield in_group(channel, name, alone), values.copy
