"""Unit conversion, on Pint."""

import re
from functools import cache
from typing import Any

from loftline.logs.channels import LogError

# As flight logs mean them. Each is tried after Pint's own reading, to which `g` is a gram and `C` a coulomb.
_FLIGHT_UNITS = {"g": "standard_gravity", "mg": "millig_0", "c": "degC", "f": "degF", "kts": "knot", "dps": "deg/s"}
_FLIGHT_UNITS |= {"fps": "ft/s", "fpm": "ft/min", "degheading": "deg", "degs": "deg", "rads": "rad"}
# Names and one-digit powers only: Pint would work out any arithmetic that a file held.
_FACTOR = r"(?:[^\W\d]|[°%])+(?:(?:\^|\*\*)?-?\d)?"
_UNIT = re.compile(rf"(?:1|{_FACTOR})(?: ?[/*.· ] ?{_FACTOR}){{0,5}}")


def conversion(source: str, *targets: str) -> tuple[float, float]:
    """The factor and offset that take a value in `source` to the first of `targets` that measures the same thing."""
    if source == targets[0]:
        return 1.0, 0.0
    for target in targets:
        for have in _readings(source):
            for want in _readings(target):
                # Root units keep the radian, so that hertz never pass for radians a second.
                if _registry().get_root_units(have)[1] == _registry().get_root_units(want)[1]:
                    zero, one = (_registry().Quantity(value, have).m_as(want) for value in (0.0, 1.0))
                    return one - zero, zero
    unknown = [unit for unit in (source, targets[0]) if not _readings(unit)]
    reason = f"{unknown[0]!r} is not a known unit" if unknown else "they measure different things"
    raise LogError(f"cannot convert {source!r} to {targets[0]!r}: {reason}")


def _readings(text: str) -> list[Any]:
    from pint import PintError

    if not _UNIT.fullmatch(text):
        return []
    text = re.sub(r"(?<=[^\W\d])(-?\d)", r"^\1", text).replace(".", "*")
    readings = []
    for spelling in (text, _FLIGHT_UNITS.get(text.lower(), text.lower())):
        try:
            readings.append(_registry().parse_units(spelling))
        except (PintError, ValueError, TypeError, AssertionError, SyntaxError):
            continue
    return readings


@cache
def _registry() -> Any:
    import pint  # slow to load, and most logs need no conversion

    return pint.UnitRegistry()
