"""A model's named checkpoints, and how they are stored: inside its file, or once each in files beside it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from loftline.errors import InputError, ModelFileError, NewerFormatError
from loftline.model_file import (
    MAX_CHECKPOINTS,
    CheckpointEntry,
    FilePath,
    new_checkpoint_id,
    read_checkpoint,
    write_checkpoint,
)
from loftline.saved import Arrays, prefixed, require, under
from loftline.spec import Spec
from loftline.spec.limits import MAX_NAME_LENGTH

SUFFIX = ".checkpoint"
COPIES = "ab"  # every save in a folder shares these files, so one damaged file must not be the only one


class Checkpoints(Mapping[str, Arrays]):
    """Arrays by name. Those of one id never change. Any thread may list the names while another changes them."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[str, Arrays]] = {}  # the id and the arrays; replaced whole, never changed
        self._sound: dict[Path, tuple[int, int]] = {}  # each copy's signature when it was last read or written

    def __getitem__(self, name: str) -> Arrays:
        return self._kept[name][1]

    def __iter__(self) -> Iterator[str]:
        return iter(self._kept)

    def __len__(self) -> int:
        return len(self._kept)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for _, arrays in self._kept.values() for array in arrays.values())

    def keep(self, name: str, arrays: Arrays) -> None:
        if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= MAX_NAME_LENGTH):
            raise InputError(
                f"a checkpoint needs a name of 1 to {MAX_NAME_LENGTH} printable characters, not {name!r:.80}"
            )
        if name not in self and len(self) >= MAX_CHECKPOINTS:
            raise InputError(f"a model keeps at most {MAX_CHECKPOINTS} checkpoints; forget one first")
        older = {other: kept for other, kept in self._kept.items() if other != name}  # so the newest is listed last
        self._kept = older | {name: (new_checkpoint_id(), {key: array.copy() for key, array in arrays.items()})}

    def find(self, name: str) -> Arrays:
        if name not in self:
            raise InputError(f"there is no checkpoint {name!r}; the checkpoints are {list(self)}")
        return self[name]

    def forget(self, name: str) -> None:
        self.find(name)
        self._kept = {other: kept for other, kept in self._kept.items() if other != name}

    def entries(self, beside: bool) -> list[CheckpointEntry]:
        return [CheckpointEntry(name, id_, beside) for name, (id_, _) in self._kept.items()]

    def arrays(self) -> dict[str, np.ndarray]:
        """What a self-contained model file holds of them."""
        inside: dict[str, np.ndarray] = {}
        for number, arrays in enumerate(self.values()):
            inside |= prefixed(f"checkpoints/{number}", arrays)
        return inside

    def write_beside(self, path: FilePath) -> None:
        """Write each copy that the folder of this model file lacks, or that is not known to be sound."""
        copies = {copy: kept for kept in self._kept.values() for copy in _copies(path, kept[0])}
        self._sound = {copy: signature for copy, signature in self._sound.items() if copy in copies}
        for copy, (id_, arrays) in copies.items():
            if not self._is_sound(copy):
                write_checkpoint(copy, id_, arrays)
                self._sound[copy] = _signature(copy)

    def restore(self, path: FilePath, spec: Spec, entries: list[CheckpointEntry], inside: Arrays) -> None:
        """Take those that the model file at `path` lists. `inside` is that file's own arrays."""
        names, ids = {entry.name for entry in entries}, {entry.id for entry in entries}
        require(len(names) == len(ids) == len(entries) <= MAX_CHECKPOINTS, "checkpoints")
        for number, entry in enumerate(entries):
            arrays = self._read_beside(path, spec, entry) if entry.beside else under(f"checkpoints/{number}", inside)
            self._kept = self._kept | {entry.name: (entry.id, arrays)}

    def _is_sound(self, copy: Path) -> bool:
        with suppress(OSError):
            return self._sound.get(copy) == _signature(copy)
        return False

    def _read_beside(self, path: FilePath, spec: Spec, entry: CheckpointEntry) -> Arrays:
        """Every copy is read, so that the next save knows which to write again."""
        arrays, unreadable, causes = None, None, []
        for copy in _copies(path, entry.id):
            try:
                signature = _signature(copy)
                arrays = read_checkpoint(copy, entry.id, spec)
                self._sound[copy] = signature
            except NewerFormatError:
                raise
            except ModelFileError as error:
                causes.append(str(error))
            except FileNotFoundError:
                causes.append(f"{copy.name} is missing")
            except OSError as error:
                unreadable = error
        if arrays is None:
            # A file that cannot be opened may well be sound, and must not have the model taken for damaged.
            raise unreadable or ModelFileError(
                f"{Path(path).name} keeps its checkpoint {entry.name!r} in files beside it, and none can be used "
                f"({'; '.join(causes)}). A file from a server's data folder needs the *{SUFFIX} files of that folder; "
                "for one that stands alone, download the model, or load it where it lies and save it"
            )
        return arrays


def checkpoint_files(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each copy in a folder, after its checkpoint's id."""
    for path in folder.glob(f"*.[{COPIES}]{SUFFIX}"):
        yield path.name.partition(".")[0], path


def _copies(model_path: FilePath, id_: str) -> list[Path]:
    folder = Path(model_path).resolve().parent
    return [folder / f"{id_}.{copy}{SUFFIX}" for copy in COPIES]


def _signature(path: Path) -> tuple[int, int]:
    """It changes when the file is written to, and costs no reading."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns
