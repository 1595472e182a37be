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
    """The arrays in nested tuples, under dotted names or numbers."""
    if isinstance(value, np.ndarray):
        yield name, value
    else:
        for field, member in zip(getattr(value, "_fields", range(len(value))), value, strict=True):
            yield from flatten(f"{name}.{field}".lstrip("."), member)


def checked(saved: Arrays, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray:
    """The saved array of this name, which must be of this shape and type, and finite."""
    require(name in saved and (saved[name].shape, saved[name].dtype) == (shape, dtype), name)
    array = saved[name]
    require(all(np.isfinite(array[field] if field else array).all() for field in dtype.names or [""]), name)
    return array


def copy_arrays(saved: Arrays, arrays: Arrays) -> None:
    """Fill each array from the saved one of its name."""
    for name, array in arrays.items():
        array[...] = checked(saved, name, array.shape, array.dtype)


def require(sound: bool | np.bool_, name: str) -> None:
    if not sound:
        raise ModelFileError(f"the model's {name!r} is missing or damaged, or does not fit its spec")
