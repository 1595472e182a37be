"""Checks on the scalar arguments of this package."""

from numbers import Integral, Real

from loftline.errors import InputError


def whole_number(label: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{label} must be a whole number from {least} to {most}, not {value!r}")
    return int(value)


def real_number(label: str, value: object, least: float, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or value < least or not value <= most:
        raise InputError(f"{label} must be a number from {least:g} to {most:g}, not {value!r}")
    return float(value)
