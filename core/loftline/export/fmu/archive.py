"""The zip file that an FMU is."""

import hashlib
import uuid
from importlib import resources
from io import BytesIO
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from loftline.arrays import MAX_MAGNITUDE
from loftline.errors import InputError
from loftline.export.baked import MAX_NAME_LENGTH, Exportable, require_name, version_of
from loftline.export.c99 import to_c
from loftline.export.fmu.binary import NoBinary, binary_path, compile_library
from loftline.export.fmu.description import build_description, model_description

# Importers search sources/ for headers, where a model named "string" would otherwise hide <string.h>.
C_SUFFIX = "_model"
FILE_MODE = 0o100644

CONFIG = """\
#include "{prefix}.h"

#define INPUTS {PREFIX}_INPUTS
#define OUTPUTS {PREFIX}_OUTPUTS
#define EVALUATE {prefix}_evaluate
#define INPUT_NAMES {prefix}_input_names
#define LARGEST {largest!r}
#define START {{{start}}}
#define TOKEN "{token}"
"""


class Fmu(NamedTuple):
    archive: bytes  # save as NAME.fmu
    no_binary: str | None  # why it holds only sources, if it does


def to_fmu(model: Exportable, name: str = "loftline", fmi: int = 2) -> Fmu:
    """For Model Exchange and Co-Simulation. It holds sources, and a binary for this machine if that can be compiled."""
    require_name(name)
    if fmi not in (2, 3):
        raise InputError(f"fmi is {fmi!r}; the version of the standard must be 2 or 3")
    version, prefix = version_of(model), name[: MAX_NAME_LENGTH - len(C_SUFFIX)].rstrip("_") + C_SUFFIX
    code, wrapper = to_c(version, prefix), f"fmi{fmi}.c"
    digest = hashlib.sha256(f"{fmi}{code.header}{code.source}".encode()).digest()
    token = f"{{{uuid.UUID(bytes=digest[:16])}}}"
    start = ", ".join(repr(entry.neutral) for entry in version.layout.spec.inputs)
    fixed = resources.files(__package__) / "sources"
    sources = {
        f"{prefix}.h": code.header,
        f"{prefix}.c": code.source,
        "config.h": CONFIG.format(
            prefix=prefix, PREFIX=prefix.upper(), largest=MAX_MAGNITUDE, start=start, token=token
        ),
        **{file: (fixed / file).read_text("ascii") for file in ("instance.h", wrapper)},
    }
    compiled = [f"{prefix}.c", wrapper]
    files = {"modelDescription.xml": model_description(version, name, fmi, token, compiled)}
    files |= {f"sources/{file}": text.encode() for file, text in sources.items()}
    if fmi == 3:
        files["sources/buildDescription.xml"] = build_description(name, compiled)
    try:
        path = binary_path(name, fmi)
        files[path] = compile_library(sources, compiled)
    except NoBinary as reason:
        return Fmu(_zip(files), str(reason))
    return Fmu(_zip(files), None)


def _zip(files: dict[str, bytes]) -> bytes:
    """With no dates, so that one version always gives the same file."""
    with ZipFile(buffer := BytesIO(), "w") as archive:
        for path, content in files.items():
            entry = ZipInfo(path)
            entry.external_attr = FILE_MODE << 16
            archive.writestr(entry, content, ZIP_DEFLATED)
    return buffer.getvalue()
