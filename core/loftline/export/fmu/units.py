"""A spec's units as FMI defines them: SI value = factor · value + offset, with a power of each base unit."""

import math
from typing import NamedTuple

from loftline.logs.units import unit_readings, unit_registry
from loftline.spec import Output

BASE_UNITS = {"kilogram": "kg", "meter": "m", "second": "s", "ampere": "A", "kelvin": "K", "mole": "mol"}
BASE_UNITS |= {"candela": "cd", "radian": "rad"}
# Pint reads these as a gram, a coulomb, a yarn count and so on, and an engineer may mean something else by them.
AMBIGUOUS = {"g", "mg", "c", "f", "nm", "lbs"}


class Unit(NamedTuple):
    name: str
    powers: dict[str, int] | None = None  # None for a label that is no known unit
    factor: float = 1.0
    offset: float = 0.0


def read_unit(text: str | None) -> Unit | None:
    if not (name := " ".join((text or "").split())):
        return None
    if name.lower() in AMBIGUOUS or not (readings := unit_readings(name)):
        return Unit(name)
    from pint import PintError  # slow to load, and many specs have no units

    try:
        zero, one, two = (unit_registry().Quantity(value, readings[0]).to_base_units() for value in (0.0, 1.0, 2.0))
    except (PintError, OverflowError):
        return Unit(name)
    powers = dict(one.unit_items())
    linear = math.isclose(two.m - one.m, one.m - zero.m)  # decibels are not
    if not linear or any(base not in BASE_UNITS or power % 1 for base, power in powers.items()):
        return Unit(name)
    return Unit(
        name, {BASE_UNITS[base]: int(power) for base, power in powers.items()}, float(one.m - zero.m), float(zero.m)
    )


def output_unit(output: Output) -> Unit | None:
    """A differentiated output's unit may be its column's or its rate's. Per second squared is taken for the rate's."""
    unit = read_unit(output.unit)
    if output.differentiate and unit and (unit.powers or {}).get("s") != -2:
        return quotient(unit, read_unit("s"))
    return unit


def quotient(above: Unit | None, below: Unit | None) -> Unit | None:
    """Of two differences, so offsets cancel. Whatever has no unit is a pure number."""
    if below is None:
        return above if above is None or not above.offset else quotient(above, Unit("1", {}))
    above = above or Unit("1", {})
    name = "/".join(unit.name if unit.name.isalnum() else f"({unit.name})" for unit in (above, below))
    if above.powers is None or below.powers is None:
        return Unit(name)
    powers = {base: above.powers.get(base, 0) - below.powers.get(base, 0) for base in BASE_UNITS.values()}
    return Unit(name, {base: power for base, power in powers.items() if power}, above.factor / below.factor)
