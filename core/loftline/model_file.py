"""Model and checkpoint files: uncompressed zips of `header.json` and NumPy `.npy` arrays. Nothing in one is run."""

import os
import tempfile
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from loftline.errors import InputError, ModelFileError, NewerFormatError, SpecError
from loftline.migrations import MIGRATIONS
from loftline.results import Event
from loftline.spec import Spec, read_spec

FORMAT, FORMAT_VERSION = "loftline-model", len(MIGRATIONS) + 1
CHECKPOINT_FORMAT = "loftline-checkpoint"  # it shares the model file's version numbers
FIRST_WITH_IDS = 3  # earlier format versions list checkpoints by name alone
HEADER = "header.json"
MAX_HEADER_BYTES = 16 << 20
MAX_CHECKPOINTS = 16

FilePath = str | os.PathLike[str]
Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]
CheckpointId = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{32}\Z")]  # it becomes part of a file's name


class _Stamp(msgspec.Struct):
    format: str
    format_version: int


class _CheckpointHeader(_Stamp):
    id: CheckpointId


class CheckpointEntry(msgspec.Struct):
    name: str
    id: CheckpointId
    beside: bool  # its arrays are in files of their own


class Header(_Stamp):
    spec: dict[str, Any]
    version: Count
    samples: Count
    frozen: bool
    events: list[Event]
    streams: list[str]  # stream k has row k of each array under "streams/"
    checkpoints: list[CheckpointEntry]  # the arrays of k are under "checkpoints/k/", or beside the file
    notes: dict[str, Any]
    dropped: dict[str, Count] = {}
    forgotten_streams: Count = 0


def new_checkpoint_id() -> str:
    return uuid.uuid4().hex


def write_model(path: FilePath, header: Header, arrays: Mapping[str, np.ndarray]) -> None:
    try:
        text = msgspec.json.encode(header)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the model's notes must be plain JSON data: {error}") from error
    if len(text) > MAX_HEADER_BYTES:
        raise InputError(f"the model's notes make its header larger than {MAX_HEADER_BYTES:,} bytes")
    _write(path, text, arrays)


def write_checkpoint(path: FilePath, id_: str, arrays: Mapping[str, np.ndarray]) -> None:
    _write(path, msgspec.json.encode(_CheckpointHeader(CHECKPOINT_FORMAT, FORMAT_VERSION, id_)), arrays)


def _write(path: FilePath, header: bytes, arrays: Mapping[str, np.ndarray]) -> None:
    """Whatever happens, `path` holds either its old content or the whole new one."""
    path = Path(path).resolve()
    with tempfile.TemporaryDirectory(prefix=".loftline-", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(HEADER), header)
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


def check_format(path: FilePath) -> None:
    """Raise `NewerFormatError` for a model or checkpoint file of a later release, without reading its arrays."""
    with _opened(path, FORMAT, CHECKPOINT_FORMAT):
        pass


def read_header(path: FilePath) -> Header:
    with _opened(path, FORMAT) as (_, text):
        return _header(text)


def read_stored_spec(path: FilePath) -> Spec:
    """The spec alone, so that a model can be refused for its size before it is loaded."""
    with _opened(path, FORMAT) as (_, text):
        return read_spec(_header(text).spec)


def read_model(path: FilePath) -> tuple[Header, Spec, dict[str, np.ndarray]]:
    with _opened(path, FORMAT) as (archive, text):
        header = _header(text)
        spec = read_spec(header.spec)
        return header, spec, _arrays(archive, header.format_version, spec)


def read_checkpoint(path: FilePath, id_: str, spec: Spec) -> dict[str, np.ndarray]:
    """It is migrated from its own format version, which may be older than that of the model file beside it."""
    with _opened(path, CHECKPOINT_FORMAT) as (archive, text):
        header = msgspec.json.decode(text, type=_CheckpointHeader)
        if header.id != id_:
            raise ValueError(f"it holds another checkpoint, {header.id}")
        return _arrays(archive, header.format_version, spec)


@contextmanager
def _opened(path: FilePath, *formats: str) -> Iterator[tuple[zipfile.ZipFile, bytes]]:
    """The archive and the text of its header."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                # This comes first, since a later format may store its arrays in ways that would pass for damage.
                text = _stamped_text(archive, Path(path).name, formats)
                entries = archive.infolist()
                compressed = any(entry.compress_type != zipfile.ZIP_STORED for entry in entries)
                if compressed or sum(entry.file_size for entry in entries) > os.fstat(file.fileno()).st_size:
                    raise ValueError("its members are compressed, or overlap")
                yield archive, text
        except ModelFileError:
            raise
        except SpecError as error:
            raise ModelFileError(f"{Path(path).name} holds a spec that is refused: {error}") from error
        except Exception as error:  # zipfile and NumPy raise a dozen kinds on damaged bytes
            raise ModelFileError(f"{Path(path).name} is not a Loftline model, or is damaged: {error}") from error


def _stamped_text(archive: zipfile.ZipFile, name: str, formats: tuple[str, ...]) -> bytes:
    entry = archive.getinfo(HEADER)
    if entry.compress_type != zipfile.ZIP_STORED:
        raise ValueError("its header is compressed")
    if max(entry.file_size, entry.compress_size) > MAX_HEADER_BYTES:
        raise ValueError(f"its header is larger than {MAX_HEADER_BYTES:,} bytes")
    text = archive.read(entry)
    stamp = msgspec.json.decode(text, type=_Stamp)
    if stamp.format not in formats or stamp.format_version < 1:
        raise ValueError(f"its format is {stamp.format[:40]!r}, version {stamp.format_version}")
    if stamp.format_version > FORMAT_VERSION:
        raise NewerFormatError(
            f"{name} has format version {stamp.format_version}, and this release reads versions 1 to "
            f"{FORMAT_VERSION}; upgrade Loftline"
        )
    return text


def _header(text: bytes) -> Header:
    fields = msgspec.json.decode(text)
    if fields["format_version"] < FIRST_WITH_IDS:
        names = msgspec.convert(fields["checkpoints"], Annotated[list[str], msgspec.Meta(max_length=MAX_CHECKPOINTS)])
        fields["checkpoints"] = [{"name": name, "id": new_checkpoint_id(), "beside": False} for name in names]
    return msgspec.convert(fields, Header)


def _arrays(archive: zipfile.ZipFile, format_version: int, spec: Spec) -> dict[str, np.ndarray]:
    arrays = {}
    for entry in archive.infolist():
        if entry.filename != HEADER:
            with archive.open(entry) as member:
                arrays[entry.filename.removesuffix(".npy")] = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1):  # reaching the end also checks the member's CRC
                    raise ValueError(f"{entry.filename} is longer than its array")
    for migrate in MIGRATIONS[format_version - 1 :]:
        migrate(spec, arrays)
    return arrays
