"""The files in a model's folder: its saves, those set aside, and the named checkpoints that they share."""

import uuid
from contextlib import suppress
from pathlib import Path

from loftline.checkpoints import checkpoint_files
from loftline.errors import ModelFileError, NewerFormatError
from loftline.model_file import check_format, read_header
from loftline_service.settings import StartError

SUFFIX = ".loftline"
DIGITS = 16  # of the log position in a file's name, so that names sort as positions do
TAG_DIGITS = 8  # random, so that two damaged saves of one position are both kept

_POSITION = "[0-9]" * DIGITS


def saves(folder: Path) -> list[Path]:
    """Newest first."""
    return sorted(folder.glob(_POSITION + SUFFIX), reverse=True)


def set_aside(save: Path) -> Path:
    return save.rename(save.with_suffix(f".{uuid.uuid4().hex[:TAG_DIGITS]}.damaged"))


def drop_unused_checkpoints(folder: Path) -> None:
    """Delete the named checkpoints that no save can need, whether it is kept or set aside."""
    files, needed = list(checkpoint_files(folder)), set[str]()
    if not files:
        return
    for save in [*saves(folder), *folder.glob(f"{_POSITION}.{'?' * TAG_DIGITS}.damaged")]:
        try:
            needed |= {entry.id for entry in read_header(save).checkpoints}
        except (ModelFileError, OSError):
            # With no header to ask, it may need any that was there when it was last written or renamed.
            changed = save.stat().st_ctime_ns
            needed |= {id_ for id_, path in files if path.stat().st_mtime_ns <= changed}
    for id_, path in files:
        if id_ not in needed:
            path.unlink()


def refuse_newer_files(models: Path) -> None:
    """Look through every model's folder, and only read. What is damaged or out of reach is reported later."""
    with suppress(OSError):
        for folder in models.iterdir():
            for path in [*saves(folder), *(path for _, path in checkpoint_files(folder))]:
                try:
                    check_format(path)
                except NewerFormatError as error:
                    raise StartError(f"cannot use {folder}: {error}") from error
                except (ModelFileError, OSError):
                    continue
