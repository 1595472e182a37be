"""modelDescription.xml, and FMI 3's buildDescription.xml."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from loftline.export.fmu.variables import Variable, list_variables
from loftline.publish import Version

_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def model_description(version: Version, name: str, fmi: int, token: str, compiled: list[str]) -> bytes:
    """`compiled` names the source files, which FMI 2 lists here."""
    variables, state = list_variables(version), "FMUstate" if fmi == 2 else "FMUState"
    root = Element("fmiModelDescription", fmiVersion=f"{fmi}.0", modelName=name)
    root.attrib |= {"guid": token, "numberOfEventIndicators": "0"} if fmi == 2 else {"instantiationToken": token}
    root.attrib |= {"description": f"Version {version.number} of a Loftline model", "generationTool": "Loftline"}
    for kind, options in (("ModelExchange", {}), ("CoSimulation", {"canHandleVariableCommunicationStepSize": "true"})):
        options |= {f"canGetAndSet{state}": "true", f"canSerialize{state}": "true"}
        interface = SubElement(root, kind, options, modelIdentifier=name)
        if fmi == 2:
            interface.set("canNotUseMemoryManagementFunctions", "true")
            SubElement(interface, "SourceFiles").extend(Element("File", name=file) for file in compiled)
    # FMI 2 needs no variable for time, and Modelica reserves the name.
    listed = {k: variable for k, variable in enumerate(variables) if fmi == 3 or variable.causality != "independent"}
    if len(units := _units(list(listed.values()))):
        root.append(units)
    SubElement(SubElement(root, "LogCategories"), "Category", name="logStatusError")
    SubElement(root, "DefaultExperiment", startTime="0", stopTime="1", stepSize="0.01")
    SubElement(root, "ModelVariables").extend(_variable(*pair, fmi) for pair in listed.items())
    root.append(_structure(variables, fmi))
    return _text(root)


def build_description(name: str, compiled: list[str]) -> bytes:
    root = Element("fmiBuildDescription", fmiVersion="3.0")
    files = SubElement(SubElement(root, "BuildConfiguration", modelIdentifier=name), "SourceFileSet", language="C99")
    files.extend(Element("SourceFile", name=file) for file in compiled)
    return _text(root)


def _units(variables: list[Variable]) -> Element:
    definitions = Element("UnitDefinitions")
    for unit in {variable.unit.name: variable.unit for variable in variables if variable.unit}.values():
        element = SubElement(definitions, "Unit", name=unit.name)
        if unit.powers is not None:
            numbers = {**unit.powers, "factor": unit.factor, "offset": unit.offset}
            SubElement(element, "BaseUnit", {key: repr(number) for key, number in numbers.items()})
    return definitions


def _variable(reference: int, variable: Variable, fmi: int) -> Element:
    flag = variable.causality == "local"
    common = {"name": variable.name, "valueReference": str(reference), "description": variable.description}
    common |= {"causality": variable.causality, "variability": "discrete" if flag else "continuous"}
    typed = {"unit": variable.unit.name} if variable.unit else {}
    typed |= {} if variable.start is None else {"start": repr(variable.start)}
    if fmi == 3:
        return Element("Boolean" if flag else "Float64", common | typed)
    element = Element("ScalarVariable", common)
    SubElement(element, "Boolean" if flag else "Real", typed)
    return element


def _structure(variables: list[Variable], fmi: int) -> Element:
    """FMI 2 refers to a variable by its place in the list, from 1, and FMI 3 by its value reference."""
    structure, (key, first) = Element("ModelStructure"), ("index", 1) if fmi == 2 else ("valueReference", 0)
    outputs = [
        {key: str(first + k), "dependencies": " ".join(str(first + column) for column in variable.depends_on)}
        for k, variable in enumerate(variables)
        if variable.causality == "output"
    ]
    for role in ("Output", "InitialUnknown"):
        parent, tag = (SubElement(structure, f"{role}s"), "Unknown") if fmi == 2 else (structure, role)
        parent.extend(Element(tag, output) for output in outputs)
    return structure


def _text(root: Element) -> bytes:
    """XML has no way to write a control character, even escaped."""
    for element in root.iter():
        element.attrib = {key: _NOT_XML.sub(lambda bad: ascii(bad[0])[1:-1], text) for key, text in element.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'.encode()
