"""Unit conversion, on Pint."""

import re
from functools import cache
from typing import Any

from loftline.logs.channels import LogError

# As flight logs mean them. Each is tried after Pint's own reading, to which `g` is a gram and `C` a coulomb.
_FLIGHT_UNITS = {"g": "standard_gravity", "mg": "millig_0", "c": "degC", "f": "degF", "kts": "knot", "dps": "deg/s"}
_FLIGHT_UNITS |= {"fps": "ft/s", "fpm": "ft/min", "degheading": "deg", "degs": "deg", "rads": "rad"}
_FLIGHT_UNITS |= {"psf": "lbf/ft^2", "lbs": "lbf", "lbsft": "lbf*ft", "ft_sec": "ft/s", "rad_sec": "rad/s"}
_FLIGHT_UNITS |= {"deg_sec": "deg/s", "rad_sec2": "rad/s^2", "ft_sec2": "ft/s^2", "deglatitude": "deg"}
_FLIGHT_UNITS |= {"deglongitude": "deg"}
# Scaled units that Pint cannot spell, as MAVLink and DataFlash write them.
_SCALED = {
    "degE5": "1e-5 deg",
    "degE7": "1e-7 deg",
    "deg/2": "2 deg",
    "m/s*5": "0.2 m/s",
    "mG": "1e-3 standard_gravity",
}
_PREFIXED = re.compile(r"([dcm])(%|deg(?:C|heading|latitude|longitude))")
_PREFIXES = {"d": 1e-1, "c": 1e-2, "m": 1e-3}
_MULTIPLE = re.compile(r"(\d*\.?\d+(?:[eE][-+]?\d\d?)?) +(\S.*)")
# Names and one-digit powers only: Pint would work out any arithmetic that a file held.
_FACTOR = r"(?:[^\W\d]|[°%])+(?:(?:\^|\*\*)?-?\d)?"
_UNIT = re.compile(rf"(?:1|{_FACTOR})(?: ?[/*.· ] ?{_FACTOR}){{0,5}}")


# The units that flight logs use most. They are known by sight, without loading Pint.
_PLAIN = (
    r"[mcuµnkh]?(?:s|m|g|v|a|pa|hz|n|w|rad|bar)|sec(?:onds?)?|deg(?:rees?)?|radians?|°c?|ft|kts?|rpm|fp[sm]|dps|ps[fi]"
)
_BY_SIGHT = re.compile(
    rf"(?:{_PLAIN}|lb[sf]?|pwm|norm|[-%]|[hmsyd]{{2,4}}(?:[-:/][hmsyd.]+)+)(?:[ /*^·²].*)?", re.IGNORECASE
)
# What the end of a name may say, as in `alpha_deg` and JSBSim's `p-rad_sec`.
_ENDINGS = {
    r"(deg|rad)(_|p|_per_)s(ec)?2": r"\1/s^2",
    r"(deg|rad)(_|p|_per_)s(ec)?": r"\1/s",
    r"(m|ft)(_|p|_per_)s(ec)?2": r"\1/s^2",
    r"(m|ft)(_|p|_per_)s(ec)?": r"\1/s",
    r"(deg|rad|dps|fps|kts|psf|rpm|sec)": r"\1",
}


def looks_like_a_unit(text: str) -> bool:
    return bool(_BY_SIGHT.fullmatch(text))


def unit_in_name(name: str) -> str | None:
    endings = ((re.search(rf"[-_]{ending}$", name.lower()), unit) for ending, unit in _ENDINGS.items())
    return next((found.expand(unit) for found, unit in endings if found), None)


def conversion(source: str, *targets: str) -> tuple[float, float]:
    """The factor and offset that take a value in `source` to the first of `targets` that measures the same thing."""
    if source == targets[0]:
        return 1.0, 0.0
    scale, unit = _unscaled(source)
    for target_scale, target in map(_unscaled, targets):
        for have in unit_readings(unit):
            for want in unit_readings(target):
                # Root units keep the radian, so that hertz never pass for radians a second.
                if unit_registry().get_root_units(have)[1] == unit_registry().get_root_units(want)[1]:
                    zero, one = (unit_registry().Quantity(value, have).m_as(want) for value in (0.0, 1.0))
                    return scale * (one - zero) / target_scale, zero / target_scale
    unknown = [unit for unit in (source, targets[0]) if not unit_readings(_unscaled(unit)[1])]
    reason = f"{unknown[0]!r} is not a known unit" if unknown else "they measure different things"
    raise LogError(f"cannot convert {source!r} to {targets[0]!r}: {reason}")


def _unscaled(text: str) -> tuple[float, str]:
    """`0.0001 s` and `c%` as a number and a plain unit."""
    text = _SCALED.get(text, text)
    if found := _PREFIXED.fullmatch(text):
        return _PREFIXES[found[1]], found[2]
    if (found := _MULTIPLE.fullmatch(text)) and float(found[1]):
        return float(found[1]), found[2]
    return 1.0, text


def unit_readings(text: str) -> list[Any]:
    from pint import PintError

    if not _UNIT.fullmatch(text):
        return []
    powers = re.sub(r"(?<=[^\W\d])(-?\d)", r"^\1", text).replace(".", "*")
    readings = []
    for spelling in (powers, _FLIGHT_UNITS.get(text.lower(), powers.lower())):
        try:
            readings.append(unit_registry().parse_units(spelling))
        except (PintError, ValueError, TypeError, AssertionError, SyntaxError):
            continue
    return readings


@cache
def unit_registry() -> Any:
    import pint  # slow to load, and most logs need no conversion

    return pint.UnitRegistry()
