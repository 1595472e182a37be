"""The model file: an uncompressed zip of `header.json` and NumPy `.npy` arrays. Nothing in it is ever executed."""

import os
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from loftline.errors import InputError, ModelFileError, SpecError
from loftline.migrations import MIGRATIONS
from loftline.results import Event
from loftline.spec import Spec, read_spec

FORMAT, FORMAT_VERSION = "loftline-model", len(MIGRATIONS) + 1
HEADER = "header.json"
MAX_HEADER_BYTES = 16 << 20

FilePath = str | os.PathLike[str]
Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]


class _Stamp(msgspec.Struct):
    format: str
    format_version: int


class Header(_Stamp):
    spec: dict[str, Any]
    version: Count
    samples: Count
    frozen: bool
    events: list[Event]
    streams: list[str]  # the arrays of stream k are under "streams/k/"
    checkpoints: list[str]  # likewise "checkpoints/k/"
    notes: dict[str, Any]


def write_model(path: FilePath, header: Header, arrays: Mapping[str, np.ndarray]) -> None:
    """Whatever happens, `path` holds either its old content or the whole new one."""
    try:
        text = msgspec.json.encode(header)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the model's notes must be plain JSON data: {error}") from error
    if len(text) > MAX_HEADER_BYTES:
        raise InputError(f"the model's notes make its header larger than {MAX_HEADER_BYTES:,} bytes")
    path = Path(path).resolve()
    with tempfile.TemporaryDirectory(prefix=".loftline-", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(HEADER), text)
                for name, array in arrays.items():
                    with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Put the names of a folder's files on disk."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def read_stored_spec(path: FilePath) -> Spec:
    """The spec alone, so that a model can be refused for its size before it is loaded."""
    with _opened(path) as archive:
        return read_spec(_header(archive).spec)


def read_model(path: FilePath) -> tuple[Header, Spec, dict[str, np.ndarray]]:
    with _opened(path) as archive:
        header, arrays = _header(archive), {}
        spec = read_spec(header.spec)
        for entry in archive.infolist():
            if entry.filename != HEADER:
                with archive.open(entry) as member:
                    arrays[entry.filename.removesuffix(".npy")] = np.lib.format.read_array(member, allow_pickle=False)
                    if member.read(1):  # reaching the end also checks the member's CRC
                        raise ValueError(f"{entry.filename} is longer than its array")
        for migrate in MIGRATIONS[header.format_version - 1 :]:
            migrate(spec, arrays)
        return header, spec, arrays


@contextmanager
def _opened(path: FilePath) -> Iterator[zipfile.ZipFile]:
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                entries = archive.infolist()
                compressed = any(entry.compress_type != zipfile.ZIP_STORED for entry in entries)
                if compressed or sum(entry.file_size for entry in entries) > os.fstat(file.fileno()).st_size:
                    raise ValueError("its members are compressed, or overlap")
                yield archive
        except ModelFileError:
            raise
        except SpecError as error:
            raise ModelFileError(f"{Path(path).name} holds a spec that is refused: {error}") from error
        except Exception as error:  # zipfile and NumPy raise a dozen kinds on damaged bytes
            raise ModelFileError(f"{Path(path).name} is not a Loftline model, or is damaged: {error}") from error


def _header(archive: zipfile.ZipFile) -> Header:
    if archive.getinfo(HEADER).file_size > MAX_HEADER_BYTES:
        raise ValueError(f"its header is larger than {MAX_HEADER_BYTES:,} bytes")
    text = archive.read(HEADER)
    stamp = msgspec.json.decode(text, type=_Stamp)
    if stamp.format != FORMAT:
        raise ValueError(f"its format is {stamp.format[:40]!r}")
    if not 1 <= stamp.format_version <= FORMAT_VERSION:
        raise ModelFileError(
            f"the model file has format version {stamp.format_version}, and this release reads versions 1 to "
            f"{FORMAT_VERSION}; upgrade Loftline"
        )
    return msgspec.json.decode(text, type=Header)
