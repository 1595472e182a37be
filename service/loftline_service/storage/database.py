"""The SQLite file: which models exist, and the records that their checkpoints do not yet cover."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from loftline_service.problems import disk_refusal
from loftline_service.settings import StartError
from loftline_service.storage.records import Record

# Each script leads to the next format, and the first is from format 1. Format 2 has the same tables: its number keeps
# out the servers of format 1, which would set newer model files aside as damaged.
MIGRATIONS = ("",)
FORMAT = len(MIGRATIONS) + 1
PAGE_RECORDS = 64  # read at a time, so that a replay neither holds the lock nor fills memory
WAL_BYTES = 8 << 20  # kept after a large batch has been folded in

_SCHEMA = """
CREATE TABLE models (key TEXT PRIMARY KEY, name TEXT UNIQUE, identity TEXT, spec BLOB, trimmed INTEGER);
CREATE TABLE log (key TEXT, position INTEGER, record BLOB, PRIMARY KEY (key, position));
"""
_SQLITE_MAGIC, _USER_VERSION = b"SQLite format 3\0", slice(60, 64)  # in the header of every SQLite file
_decode = msgspec.msgpack.Decoder(Record).decode


class Listed(NamedTuple):
    key: str  # random; names the model's folder, so that a user's name never becomes a path
    name: str
    identity: str
    spec: bytes  # as JSON


def _stamped_format(path: Path) -> int:
    """Read without SQLite, which would fold a crashed server's write-ahead log into the file. 0 if there is none."""
    if not path.exists():
        return 0
    with path.open("rb") as file:
        header = file.read(_USER_VERSION.stop)
    return int.from_bytes(header[_USER_VERSION]) if header.startswith(_SQLITE_MAGIC) else 0


def _require_known(path: Path, found: int) -> None:
    if not 0 <= found <= FORMAT:
        raise StartError(
            f"{path} is in storage format {found}, and this release reads formats 1 to {FORMAT}; upgrade Loftline"
        )


def _open(folder: Path) -> sqlite3.Connection:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    path = folder / "loftline.db"
    stamped = _stamped_format(path)
    _require_known(path, stamped)
    path.touch(0o600)  # it holds samples, and a folder that was there already may be open to all
    with ExitStack() as on_failure:
        sql = sqlite3.connect(path, timeout=0, check_same_thread=False)
        on_failure.callback(sql.close)
        # The exclusive lock keeps a second server out, and the system drops it when this process dies.
        sql.execute("PRAGMA locking_mode = EXCLUSIVE")
        (found,) = sql.execute("PRAGMA user_version").fetchone()
        _require_known(path, found)
        if found == 0 and any(folder.glob("models/*/*.loftline")):
            raise StartError(f"{folder} holds model files, but its {path.name} is gone or empty: restore it")
        sql.executescript(
            "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            f"PRAGMA fullfsync = ON; PRAGMA journal_size_limit = {WAL_BYTES};"
        )
        if found < FORMAT:
            script = "".join(MIGRATIONS[found - 1 :]) if found else _SCHEMA
            sql.executescript(f"BEGIN; {script} PRAGMA user_version = {FORMAT}; COMMIT;")
        if stamped < FORMAT:
            sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # puts the number where `_stamped_format` looks
        on_failure.pop_all()
    return sql


class Database:
    """Any thread may call it. A write is on disk when it returns, or raises a refusal and changes nothing."""

    def __init__(self, folder: Path) -> None:
        self._lock = threading.Lock()
        try:
            self._sql = _open(folder)
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise StartError(f"another server is using {folder}; stop it, or give this one --data") from error
            raise StartError(f"cannot use {folder} for data: {error}") from error

    def models(self) -> list[Listed]:
        with self._lock:
            return [Listed(*row) for row in self._sql.execute("SELECT key, name, identity, spec FROM models")]

    def add(self, listed: Listed, trimmed: int) -> None:
        """List a model, in place of any of the same name."""
        with self._transaction():
            self._remove(listed.name)
            self._sql.execute("INSERT INTO models VALUES (?, ?, ?, ?, ?)", (*listed, trimmed))

    def remove(self, name: str) -> None:
        with self._transaction():
            self._remove(name)

    def append(self, records: Sequence[tuple[str, Record]]) -> None:
        rows = [(record.position, msgspec.msgpack.encode(record), key) for key, record in records]
        with self._transaction():
            self._sql.executemany("INSERT OR REPLACE INTO log SELECT key, ?, ? FROM models WHERE key = ?", rows)

    def records(self, key: str, after: int) -> Iterator[Record]:
        query = "SELECT position, record FROM log WHERE key = ? AND position > ? ORDER BY position LIMIT ?"
        while True:
            with self._lock:
                page = self._sql.execute(query, (key, after, PAGE_RECORDS)).fetchall()
            if not page:
                return
            yield from (_decode(record) for _, record in page)
            after = page[-1][0]

    def trimmed(self, key: str) -> int:
        """The position up to which the log is gone, so that only a checkpoint at or past it is of use."""
        with self._lock:
            return int(self._sql.execute("SELECT trimmed FROM models WHERE key = ?", (key,)).fetchone()[0])

    def trim(self, key: str, position: int) -> None:
        with self._transaction():
            self._sql.execute("UPDATE models SET trimmed = max(trimmed, ?) WHERE key = ?", (position, key))
            self._sql.execute("DELETE FROM log WHERE key = ? AND position <= ?", (key, position))

    def close(self) -> None:
        with self._lock:
            self._sql.close()

    def _remove(self, name: str) -> None:
        self._sql.execute("DELETE FROM log WHERE key IN (SELECT key FROM models WHERE name = ?)", (name,))
        self._sql.execute("DELETE FROM models WHERE name = ?", (name,))

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._lock, self._sql:
                yield
        except sqlite3.OperationalError as error:
            raise disk_refusal(error) from error
