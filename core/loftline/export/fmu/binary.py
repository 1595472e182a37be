"""An FMU's shared library for this machine."""

import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

COMPILERS = "cc", "gcc", "clang"
# Hidden symbols keep two FMUs of the same name apart in one process.
FLAGS = "-std=c99", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-DWITHOUT_FMI_HEADERS"
SYSTEMS = {"Linux": ("linux64", ".so"), "Darwin": ("darwin64", ".dylib"), "Windows": ("win64", ".dll")}
PROCESSORS = {"amd64": "x86_64", "arm64": "aarch64"}  # as FMI 3 spells them


class NoBinary(Exception):
    """Says why not. The FMU is still of use to an importer that compiles sources."""


def binary_path(name: str, fmi: int) -> str:
    system, machine = platform.system(), platform.machine().lower()
    if system not in SYSTEMS:
        raise NoBinary(f"FMI has no folder for binaries on {system}")
    folder, suffix = SYSTEMS[system]
    if fmi == 3:
        folder = f"{PROCESSORS.get(machine, machine)}-{system.lower()}"
    return f"binaries/{folder}/{name}{suffix}"


def compile_library(sources: dict[str, str], compiled: list[str]) -> bytes:
    """`sources` has each file's text, and `compiled` names those that are not headers."""
    compiler = _compiler()
    with tempfile.TemporaryDirectory(prefix="loftline-") as folder:
        for file, text in sources.items():
            Path(folder, file).write_text(text, "ascii")
        library = Path(folder, "library.bin")
        try:
            subprocess.run(
                [*compiler, *FLAGS, *compiled, "-o", library.name], cwd=folder, capture_output=True, check=True
            )
            return library.read_bytes()
        except subprocess.CalledProcessError as error:
            said = error.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise NoBinary(f"{compiler[0]} failed: {said or f'status {error.returncode}'}") from error
        except OSError as error:
            raise NoBinary(f"{compiler[0]} failed: {error}") from error


def _compiler() -> list[str]:
    chosen = os.environ.get("CC", "").strip()
    if not chosen:
        commands = [[program] for program in COMPILERS]
    else:
        commands = [[chosen] if shutil.which(chosen) else shlex.split(chosen)]  # a path may hold spaces
    for program, *options in commands:
        if path := shutil.which(program):
            return [os.path.abspath(path), *options]
    raise NoBinary(f"found no {chosen or ' or '.join(COMPILERS)}; set CC to a C compiler that takes gcc's options")
