"""`loftline export`."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from loftline.errors import InputError
from loftline_cli.arguments import check_destination, pairs
from loftline_cli.terminal import say


class Format(StrEnum):
    C = "c"
    SCIPY = "scipy"
    CASADI = "casadi"
    JSBSIM = "jsbsim"
    FMU = "fmu"


SUFFIXES = {Format.C: ".c", Format.SCIPY: ".py", Format.CASADI: ".casadi", Format.JSBSIM: ".xml", Format.FMU: ".fmu"}


def export(
    model: Annotated[Path, typer.Argument(help="A model file.")],
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="FILE", help="A .c, .fmu, .py, .casadi or .xml file. By default, beside MODEL."
        ),
    ] = None,
    kind: Annotated[Format | None, typer.Option("--format", help="By default, as FILE's suffix says, or C.")] = None,
    name: Annotated[str | None, typer.Option(help="Starts the names that are defined. By default, FILE's.")] = None,
    fmi: Annotated[int | None, typer.Option(min=2, max=3, help="FMU: the version of FMI. By default, 2.")] = None,
    properties: Annotated[
        list[str] | None,
        typer.Option("--property", metavar="NAME=PATH", help="JSBSim: an input's or output's property. Repeatable."),
    ] = None,
    axes: Annotated[
        list[str] | None,
        typer.Option("--axis", metavar="OUTPUT=AXIS", help="JSBSim: the axis that an output drives. Repeatable."),
    ] = None,
    tolerance: Annotated[
        float | None,
        typer.Option(help="JSBSim: the tables' largest error, as a share of each output's spread. By default, 0.001."),
    ] = None,
) -> None:
    """Write a model as C99, an FMU, a SciPy module, a CasADi function or JSBSim tables."""
    from loftline import export as exports
    from loftline.export.jsbsim_tables import DEFAULT_TOLERANCE, property_names
    from loftline.model import load

    kind = kind or (_format_of(out) if out else Format.C)
    if kind is not Format.JSBSIM and (properties or axes or tolerance is not None):
        raise InputError("--property, --axis and --tolerance apply only to --format jsbsim")
    if kind is not Format.FMU and fmi is not None:
        raise InputError("--fmi applies only to --format fmu")
    out = out or model.with_suffix(SUFFIXES[kind])
    name = _name_of(out) if name is None else name
    check_destination(out, model)
    version, notes = load(model).version, []
    files: dict[Path, str] = {}
    if kind is Format.C:
        header, code = out.parent / f"{name}.h", exports.to_c(version, name)
        check_destination(header, model, out)
        files = {out: code.source, header: code.header}
    elif kind is Format.SCIPY:
        files = {out: exports.to_scipy_module(version)}
    elif kind is Format.CASADI:
        exports.to_casadi(version, name).save(str(out))
    elif kind is Format.FMU:
        fmu = exports.to_fmu(version, name, fmi or 2)
        out.write_bytes(fmu.archive)
        notes += [f"The FMU holds sources but no binary: {fmu.no_binary}"] if fmu.no_binary else []
    else:
        chosen, spec = pairs("--property", properties, name_may_hold_equals=True), version.layout.spec
        driven = pairs("--axis", axes, name_may_hold_equals=True)
        tolerance = DEFAULT_TOLERANCE if tolerance is None else tolerance
        files = {out: exports.to_jsbsim(version, name, chosen, driven, tolerance)}
        inputs, outputs = property_names(spec, name, chosen)
        notes += [f"Reads {spec.input_names[column]} from {inputs[column]}" for column in spec.named_inputs]
        notes += [f"Puts {output} in {path}" for output, path in zip(spec.output_names, outputs, strict=True)]
    for path, text in files.items():
        path.write_text(text, "utf-8")
    say(*notes, *(f"Wrote {path}" for path in files or [out]))


def _format_of(out: Path) -> Format:
    for kind, suffix in SUFFIXES.items():
        if out.suffix.lower() == suffix:
            return kind
    raise InputError(f"{out} does not end in {', '.join(SUFFIXES.values())}; rename it, or give --format")


def _name_of(out: Path) -> str:
    from loftline.export.baked import MAX_NAME_LENGTH

    name = "_".join(re.findall("[A-Za-z0-9]+", out.stem))
    return (name if name[:1].isalpha() else f"model_{name}")[:MAX_NAME_LENGTH].rstrip("_")
