"""What h5py and mat-io make of MATLAB's values, as SciPy has them: dictionaries, lists, text and arrays."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Stored(NamedTuple):
    """A numeric array that is still in the file."""

    shape: tuple[int, ...]
    load: Callable[[], Any]


def from_hdf5(node: Any, path: Path) -> Any:
    if isinstance(node, Mapping):
        members = {name: member for name, member in node.items() if not name.startswith("#")}
        fields = {name: from_hdf5(member, path) for name, member in members.items()}
        # In a structure array, each field is a list of references, and has no class of its own.
        if fields and all(isinstance(fields[n], list) and "MATLAB_class" not in m.attrs for n, m in members.items()):
            return [dict(zip(fields, element, strict=True)) for element in zip(*fields.values(), strict=True)]
        return fields
    if "MATLAB_empty" in node.attrs or "MATLAB_object_decode" in node.attrs:
        return None
    if node.attrs.get("MATLAB_class") in (b"char", "char"):
        return "".join(map(chr, np.ravel(node)))
    if (node.dtype.metadata or {}).get("ref"):
        return [from_hdf5(node.file[reference], path) for reference in np.ravel(node)]
    if node.dtype.kind not in "fiub":
        return None
    return np.ravel(node)[0] if node.size == 1 else Stored(node.shape, partial(_dataset, path, node.name))


def from_matio(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(name): from_matio(member) for name, member in value.items()}
    if not isinstance(value, np.ndarray) or hasattr(value, "classname"):
        return value
    if value.dtype.names:
        items = [{name: from_matio(item[name]) for name in value.dtype.names} for item in value.ravel()]
        return items[0] if len(items) == 1 else items
    if value.dtype.kind == "O":
        return [from_matio(item) for item in value.ravel()]
    return value.item() if value.size == 1 else value


def _dataset(path: Path, name: str) -> Any:
    import h5py

    with h5py.File(path) as file:
        return file[name][()]
