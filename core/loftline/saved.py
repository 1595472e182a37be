"""State as named arrays, for checkpoints and model files."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, TypeVar

import numpy as np

from loftline.errors import ModelFileError

Arrays = Mapping[str, np.ndarray]
MAX_COUNT = 1 << 62  # so that counting on cannot overflow
MAX_SIZE = 1e100  # so that a square cannot

DERIVED = "derived"
_Part = TypeVar("_Part")
Derived = Annotated[_Part, DERIVED]  # a field that follows from the spec, or is working space, and so is not saved


def prefixed(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}


def flatten(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The arrays in nested named tuples, under dotted names, but for those that are `Derived`."""
    if isinstance(value, np.ndarray):
        yield name, value
        return
    for field, kind in type(value).__annotations__.items():
        if DERIVED not in getattr(kind, "__metadata__", ()):
            yield from flatten(f"{name}.{field}".lstrip("."), getattr(value, field))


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


def require_moderate(arrays: Iterable[np.ndarray], name: str) -> None:
    require(all(np.abs(array).max(initial=0) < MAX_SIZE for array in arrays if array.dtype == np.float64), name)


def require(sound: bool | np.bool_, name: str) -> None:
    if not sound:
        raise ModelFileError(f"the model's {name!r} is missing or damaged, or does not fit its spec")
