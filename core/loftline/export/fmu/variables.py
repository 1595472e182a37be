"""An FMU's variables, in the order of their value references, which sources/instance.h shares."""

from typing import NamedTuple

from loftline.export.fmu.units import Unit, output_unit, quotient, read_unit
from loftline.publish import Version


class Variable(NamedTuple):
    name: str
    causality: str
    description: str
    unit: Unit | None = None
    start: float | None = None
    depends_on: tuple[int, ...] = ()  # inputs


def list_variables(version: Version) -> list[Variable]:
    """Inputs, values, derivatives, time and `inside`. A name that an earlier one has gets an underscore."""
    spec = version.layout.spec
    inputs = [
        Variable(entry.name, "input", f"From {entry.low:g} to {entry.high:g}", read_unit(entry.unit), entry.neutral)
        for entry in spec.inputs
    ]
    values = []
    for output, named, slopes in zip(spec.outputs, spec.slopes, version.affine[:, 1:], strict=True):
        depends_on = tuple(sorted({*named, *slopes.nonzero()[0].tolist()}))
        about = f"Rate of change of {output.name}" if output.differentiate else f"Value of {output.name}"
        values.append(Variable(output.name, "output", about, output_unit(output), None, depends_on))
    derivatives = [
        value._replace(
            name=f"d{value.name}_d{by.name}",
            description=f"Derivative of output {value.name} by input {by.name}",
            unit=quotient(value.unit, by.unit),
            depends_on=value.depends_on if column in value.depends_on else (),
        )
        for value in values
        for column, by in enumerate(inputs)
    ]
    time = Variable("time", "independent", "Simulation time, which the model ignores", read_unit("s"))
    inside = Variable("inside", "local", "Every input is within its range")
    distinct: dict[str, Variable] = {}
    for variable in (*inputs, *values, *derivatives, time, inside):
        while variable.name in distinct:
            variable = variable._replace(name=variable.name + "_")
        distinct[variable.name] = variable
    return list(distinct.values())
