"""Passes and batch evaluation on an NVIDIA GPU. Importing this package alone needs no extra."""

from typing import Any

DeviceArray = Any


def on_device(array: object) -> bool:
    return hasattr(array, "__cuda_array_interface__")
