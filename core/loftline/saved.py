"""State as named arrays, for checkpoints and model files."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from loftline.errors import ModelFileError

Arrays = Mapping[str, np.ndarray]


def prefixed(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}


def flatten(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The arrays in nested named tuples, under dotted names."""
    if isinstance(value, np.ndarray):
        yield name, value
    else:
        for field, member in value._asdict().items():
            yield from flatten(f"{name}.{field}".lstrip("."), member)


def copy_arrays(saved: Arrays, arrays: Arrays) -> None:
    """Fill each array from the saved one of its name, which must be finite and of the same shape and type."""
    for name, array in arrays.items():
        require(name in saved and (saved[name].shape, saved[name].dtype) == (array.shape, array.dtype), name)
        source = saved[name]
        fields = [source[field] for field in source.dtype.names] if source.dtype.names else [source]
        require(all(np.isfinite(field).all() for field in fields), name)
        array[...] = source


def require(sound: bool | np.bool_, name: str) -> None:
    if not sound:
        raise ModelFileError(f"the model's {name!r} is missing or damaged, or does not fit its spec")
