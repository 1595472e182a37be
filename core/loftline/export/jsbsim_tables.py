"""A JSBSim `<aerodynamics>` file with a function for each output, built from tables."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Collection, Mapping

from loftline.arrays import Floats
from loftline.errors import InputError
from loftline.export.baked import Exportable, bake, require_name, version_of
from loftline.export.jsbsim_grids import TANGENT_REACH, breakpoints, tabulate
from loftline.spec import Spec

DEFAULT_TOLERANCE = 1e-3  # of an output's spread: below the error of a model learnt in flight
MAX_TABLE_INPUTS = 3  # all that older releases' tables take
PROPERTY = re.compile(r"/?([A-Za-z_][\w.-]*(\[\d+\])?/)*[A-Za-z_][\w.-]*(\[\d+\])?", re.ASCII)

# What turns a coefficient into each axis's force or moment.
_FORCE = ("aero/qbar-psf", "metrics/Sw-sqft")
AXES = {
    **dict.fromkeys(("DRAG", "SIDE", "LIFT", "X", "Y", "Z", "AXIAL", "NORMAL"), _FORCE),
    **dict.fromkeys(("ROLL", "YAW"), (*_FORCE, "metrics/bw-ft")),
    "PITCH": (*_FORCE, "metrics/cbarw-ft"),
}
# JSBSim takes all forces in the frame of the first that it reads, so X beside LIFT would act as drag.
FORCE_FRAMES = ("DRAG", "SIDE", "LIFT"), ("X", "Y", "Z"), ("AXIAL", "SIDE", "NORMAL")


def to_jsbsim(
    model: Exportable,
    name: str = "loftline",
    properties: Mapping[str, str] | None = None,
    axes: Mapping[str, str] | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
) -> str:
    """XML that computes the property NAME/OUTPUT for each output.

    `properties` says where JSBSim holds an input or should put an output, by default NAME/ and its name. `axes` makes
    outputs the coefficients of JSBSim's axes, as in {"Cm": "PITCH"}. `tolerance` is a share of each output's spread.
    """
    require_name(name)
    if not 0 < tolerance < 1:
        raise InputError(f"tolerance is {tolerance}; it is a share of each output's spread, between 0 and 1")
    version, axes = version_of(model), axes or {}
    spec = version.layout.spec
    inputs, outputs = property_names(spec, name, properties or {})
    _require_known(axes, spec.output_names, "output")
    _require_known(axes.values(), AXES, "JSBSim axis")
    _require_one_frame(axes.values())

    sums = [[_leaf("value", constant)] for constant in version.affine[:, 0]]
    for parts, slopes in zip(sums, version.affine[:, 1:], strict=True):
        for column in slopes.nonzero()[0]:
            shifted = _node(
                "difference", _leaf("property", inputs[column]), _leaf("value", version.layout.centre[column])
            )
            parts.append(_node("product", _leaf("value", slopes[column]), shifted))
    terms = bake(version)
    for baked, grid in zip(terms, breakpoints(version, terms, tolerance), strict=True):
        table = _table([inputs[axis.input] for axis in baked.term.axes], grid, tabulate(baked, grid))
        factors = [_leaf("property", inputs[column]) for column in baked.term.multipliers]
        sums[baked.output].append(_combined("product", [*factors, table]))

    root = ET.Element("aerodynamics")
    about = (
        f" Version {version.number} of a Loftline model. Within its ranges, each output is right to {tolerance:g} of"
        f" its spread. Beyond them the tables follow the tangent for {TANGENT_REACH} range widths, and then hold. "
    )
    root.append(ET.Comment(about))
    for output, target, parts in zip(spec.output_names, outputs, sums, strict=True):
        root.append(_node("function", _leaf("description", output), _combined("sum", parts), name=target))
    for axis in dict.fromkeys(axes.values()):
        shares = [_leaf("property", outputs[spec.output_names.index(key)]) for key in axes if axes[key] == axis]
        load = _node("product", *(_leaf("property", factor) for factor in AXES[axis]), _combined("sum", shares))
        root.append(_node("axis", _node("function", load, name=f"{name}/axis/{axis}"), name=axis))
    ET.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ET.tostring(root, encoding="unicode")}\n'


def property_names(spec: Spec, name: str, chosen: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """Each input's property, and each output's. A name that JSBSim cannot spell gets underscores."""
    labels, paths = (*spec.input_names, *spec.output_names), list[str]()
    _require_known(chosen, labels, "input or output")
    for label in labels:
        path = chosen.get(label) or f"{name}/" + re.sub(r"^(?=\d)|\W", "_", label, flags=re.ASCII)
        if not PROPERTY.fullmatch(path):
            raise InputError(f"{path!r}, for {label}, is not a JSBSim property name such as aero/alpha-rad")
        while label not in chosen and (path in paths or path in chosen.values()):
            path += "_"
        if len(paths) >= len(spec.inputs) and path in paths:
            raise InputError(f"output {label} would overwrite {path}, which is in use; give it its own property")
        paths.append(path)
    return paths[: len(spec.inputs)], paths[len(spec.inputs) :]


def _require_known(given: Collection[str], known: Collection[str], kind: str) -> None:
    for key in given:
        if key not in known:
            raise InputError(f"there is no {kind} {key!r}; choose from {', '.join(known)}")


def _require_one_frame(axes: Collection[str]) -> None:
    forces = {axis for axis in axes if AXES[axis] == _FORCE}
    if not any(forces.issubset(frame) for frame in FORCE_FRAMES):
        raise InputError(
            f"the axes {', '.join(sorted(forces))} are not of one frame, and JSBSim would apply a force along the "
            f"wrong one; choose from {' or from '.join(map(', '.join, FORCE_FRAMES))}"
        )


def _table(inputs: list[str], grid: list[Floats], values: Floats) -> ET.Element:
    if not inputs:
        return _leaf("value", values)
    if len(inputs) > MAX_TABLE_INPUTS:
        pairs = [
            (_leaf("value", at), _table(inputs[1:], grid[1:], part)) for at, part in zip(grid[0], values, strict=True)
        ]
        return _node("interpolate1d", _leaf("property", inputs[0]), *(element for pair in pairs for element in pair))
    lookups = zip(("row", "column", "table"), inputs, strict=False)
    table = _node("table", *(_leaf("independentVar", path, lookup=lookup) for lookup, path in lookups))
    layers = values.reshape(*[len(points) for points in grid[:2]], -1)
    for layer in range(layers.shape[-1]):
        rows = [[at, *row.ravel().tolist()] for at, row in zip(grid[0].tolist(), layers[..., layer], strict=True)]
        lines = [points.tolist() for points in grid[1:2]] + rows
        text = "".join(f"\n{' '.join(map(repr, line))}" for line in lines) + "\n"
        table.append(_leaf("tableData", text, **({"breakPoint": str(grid[2][layer])} if len(grid) == 3 else {})))
    return table


def _combined(operation: str, parts: list[ET.Element]) -> ET.Element:
    """JSBSim's sums and products need two arguments."""
    return _node(operation, *parts) if len(parts) > 1 else parts[0]


def _node(tag: str, *children: ET.Element, **attributes: str) -> ET.Element:
    element = ET.Element(tag, attributes)
    element.extend(children)
    return element


def _leaf(tag: str, text: object, **attributes: str) -> ET.Element:
    element = ET.Element(tag, attributes)
    element.text = str(text)
    return element
