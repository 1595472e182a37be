"""A data folder: each model is its newest sound checkpoint, plus the log after it."""

import logging
import re
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

import msgspec

from loftline.dab import Smoother
from loftline.errors import InputError, ModelFileError, NewerFormatError
from loftline.model import Model, load
from loftline.model_file import sync_folder
from loftline_service.logs import log
from loftline_service.problems import Refusal, disk_refusal
from loftline_service.storage.database import Database, Listed
from loftline_service.storage.records import Bookmark, Record
from loftline_service.storage.saves import DIGITS, SUFFIX, drop_unused_checkpoints, refuse_newer_files, saves, set_aside

KEPT = 2  # checkpoints: the newest, and one to fall back on
MAX_SKIPPED = 8  # records in one replay; more than that is no fault of the records


class Store:
    """Every call here waits for the disk, so none is made on the event loop."""

    def __init__(self, folder: Path, smoother: Smoother) -> None:
        self._smoother, self._models = smoother, folder / "models"
        refuse_newer_files(self._models)  # before anything is changed, as even opening the database does
        self.database = Database(folder)
        self._transfers = self._models / "transfers"
        self._models.mkdir(0o700, exist_ok=True)
        # A crash can leave a transfer, or the folder of a model that was being added or deleted.
        keys = {listed.key for listed in self.database.models()}
        for path in self._models.iterdir():
            if re.fullmatch("[0-9a-f]{32}", path.name) and path.name not in keys:
                shutil.rmtree(path)
        shutil.rmtree(self._transfers, ignore_errors=True)
        self._transfers.mkdir(exist_ok=True)

    def scratch(self) -> Path:
        return self._transfers / uuid.uuid4().hex

    def add(self, model: Model, bookmark: Bookmark) -> Listed:
        """Keep a new model. At position 0 it is fresh from its spec, and needs no checkpoint."""
        spec = msgspec.json.encode(model.spec.to_mapping())
        listed = Listed(uuid.uuid4().hex, bookmark.name, bookmark.identity, spec)
        try:
            if bookmark.position:
                self._write(listed, model, bookmark)
            self.database.add(listed, bookmark.position)
        except Refusal:
            self.discard(listed)
            raise
        return listed

    def discard(self, listed: Listed) -> None:
        shutil.rmtree(self._models / listed.key, ignore_errors=True)

    def checkpoint(self, listed: Listed, model: Model, bookmark: Bookmark) -> None:
        """Save a model whose log is on disk up to its bookmark, and drop what is then not needed."""
        folder = self._models / listed.key
        try:
            self._write(listed, model, bookmark)
            paths = saves(folder)
            if len(paths) >= KEPT:
                self.database.trim(listed.key, int(paths[KEPT - 1].stem))
            for path in paths[KEPT:]:
                path.unlink()
        finally:
            drop_unused_checkpoints(folder)  # a save that filled the disk gives the room back too

    def restore(self, listed: Listed, through: int | None = None) -> tuple[Model, Bookmark, int]:
        """The model as the log leaves it, its bookmark, and the position of the checkpoint that it came from."""
        skipped: set[int] = set()
        while True:
            model, bookmark = self._newest(listed)
            drop_unused_checkpoints(self._models / listed.key)  # of a save that a crash cut short
            saved = bookmark.position
            for record in self.database.records(listed.key, saved):
                if through is not None and record.position > through:
                    return model, bookmark, saved
                if record.position in skipped:
                    bookmark.skipped += record.rows
                elif not self._replay(listed, model, bookmark, record, may_skip=len(skipped) < MAX_SKIPPED):
                    skipped.add(record.position)
                    break
                bookmark.advance(record)
            else:
                return model, bookmark, saved

    def _replay(self, listed: Listed, model: Model, bookmark: Bookmark, record: Record, may_skip: bool) -> bool:
        """A record that breaks the learner is set aside, or one batch would cost the model at every start."""
        try:
            done = 0
            while done < record.rows:
                done = record.teach(model, done)
            if not record.rows:
                with suppress(InputError):  # as it was refused the first time
                    bookmark.carry_out(record, model)
        except Exception as error:
            if isinstance(error, MemoryError) or not may_skip:
                raise
            aside = self._models / listed.key / f"{record.position:0{DIGITS}d}.record.damaged"
            aside.parent.mkdir(0o700, exist_ok=True)
            aside.write_bytes(msgspec.msgpack.encode(record))
            log("record skipped", logging.ERROR, error, model=listed.name, rows=record.rows, kept_as=aside)
            return False
        return True

    def _newest(self, listed: Listed) -> tuple[Model, Bookmark]:
        trimmed = self.database.trimmed(listed.key)
        for path in (self._models / listed.key).glob("*"):
            if path.is_dir():
                shutil.rmtree(path)  # of a save that a crash cut short
        for path in saves(self._models / listed.key):
            if int(path.stem) < trimmed:
                break
            try:
                model = load(path, smoother=self._smoother)
                bookmark = Bookmark.read_from(model)
                if bookmark is None or (bookmark.identity, bookmark.position) != (listed.identity, int(path.stem)):
                    raise ModelFileError("it is not the checkpoint that its name says")
                return model, bookmark
            except NewerFormatError:
                raise
            except InputError as error:
                aside = set_aside(path)
                log("checkpoint damaged", logging.ERROR, model=listed.name, cause=str(error), kept_as=aside)
        if trimmed:
            raise ModelFileError("no sound checkpoint of it is left, and its log does not reach back to its start")
        model = Model(msgspec.json.decode(listed.spec), smoother=self._smoother)
        return model, Bookmark(listed.name, listed.identity, 0, 0, {})

    def _write(self, listed: Listed, model: Model, bookmark: Bookmark) -> None:
        folder = self._models / listed.key
        try:
            folder.mkdir(0o700, exist_ok=True)
            save(model, bookmark, folder / f"{bookmark.position:0{DIGITS}d}{SUFFIX}", checkpoints_beside=True)
            sync_folder(self._models)
        except OSError as error:
            raise disk_refusal(error) from error


def save(model: Model, bookmark: Bookmark, path: Path, *, checkpoints_beside: bool = False) -> None:
    bookmark.write_into(model)
    try:
        model.save(path, checkpoints_beside=checkpoints_beside)
    except OSError as error:
        raise disk_refusal(error) from error
