"""A survey's journal: every guess before any threshold, in SQLite. Holding it open also locks the folder."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from dunnock.errors import DunnockError, UsageError
from dunnock.survey.workers.jobs import FileInfo, Part

JOURNAL = "journal.sqlite"
FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"DnkJ")
# Paths are blobs, because a file's name need not be valid text.
_SCHEMA = (
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT)",
    """CREATE TABLE files (
        id INTEGER PRIMARY KEY, path BLOB UNIQUE, size INTEGER, mtime_ns INTEGER,
        parts INTEGER, fingerprint BLOB, start TEXT, latitude REAL, longitude REAL, note TEXT,
        status TEXT, message TEXT, duration_s REAL)""",
    """CREATE TABLE parts (
        file INTEGER, number INTEGER, status TEXT, message TEXT, end_s REAL, last INTEGER, guesses BLOB,
        PRIMARY KEY (file, number))""",
    "CREATE TABLE outputs (path TEXT, digest BLOB, PRIMARY KEY (path, digest)) WITHOUT ROWID",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Entry(NamedTuple):
    """A file in the journal. `path` leads to it from the survey's folder; `status` is None until it is finished."""

    id: int
    path: str
    size: int
    mtime_ns: int
    parts: int
    fingerprint: bytes | None
    start: str | None
    latitude: float | None
    longitude: float | None
    note: str
    status: str | None
    message: str
    duration_s: float


def printable(name: str) -> str:
    """A name or message that can be stored as UTF-8: bytes that are not text are spelled like %E9."""
    if name.isascii():
        return name
    return "".join(f"%{ord(each) & 0xFF:02X}" if "\ud800" <= each <= "\udfff" else each for each in name)


class Journal:
    """Nothing is on disk until `commit`, so each file's changes are kept together or not at all."""

    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder = folder
        self._db = connection

    def commit(self) -> None:
        self._db.commit()

    def get(self, name: str) -> Any:
        row = self._db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else None

    def set(self, name: str, value: Any) -> None:
        self._db.execute("REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))

    def mark_tables_stale(self) -> None:
        self.set("tables", None)

    def bind(self, wanted: dict[str, object]) -> None:
        """Record the `model`, its `sha256` and the `channel`, or refuse if there are guesses made with others."""
        held = self.get("analysis")
        has_guesses = self._db.execute("SELECT 1 FROM parts WHERE status != 'failed'").fetchone() is not None
        if not has_guesses:
            self.set("analysis", wanted)
        elif held["sha256"] != wanted["sha256"]:
            raise UsageError(
                f"{self.folder} holds the results of another model ({held['model']} as it was then); "
                "choose another folder, so that the two are not mixed"
            )
        elif held["channel"] != wanted["channel"]:
            option = "without --channel" if held["channel"] is None else f"with --channel {held['channel']}"
            raise UsageError(f"{self.folder} holds results made {option}; do the same, or choose another folder")

    def entries(self) -> Iterator[Entry]:
        for number, path, *rest in self._db.execute("SELECT * FROM files"):
            yield Entry(number, os.fsdecode(path), *rest)

    def begin_file(self, path: str, size: int, mtime_ns: int, info: FileInfo) -> int:
        """Start a file afresh, and return its id."""
        self.forget(path)
        cursor = self._db.execute(
            "INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, '', 0)",
            (os.fsencode(path), size, mtime_ns, *info),
        )
        return cursor.lastrowid or 0

    def forget(self, path: str) -> None:
        for row in self._db.execute("SELECT id FROM files WHERE path = ?", (os.fsencode(path),)).fetchall():
            self._db.execute("DELETE FROM parts WHERE file = ?", row)
            self._db.execute("DELETE FROM files WHERE id = ?", row)

    def move(self, file: int, path: str) -> None:
        self._db.execute("UPDATE files SET path = ? WHERE id = ?", (os.fsencode(path), file))

    def add_part(self, file: int, number: int, part: Part) -> None:
        stored = part._replace(message=printable(part.message))
        self._db.execute("REPLACE INTO parts VALUES (?, ?, ?, ?, ?, ?, ?)", (file, number, *stored))

    def parts(self, file: int) -> dict[int, Part]:
        """Without their guesses."""
        rows = self._db.execute("SELECT number, status, message, end_s, last FROM parts WHERE file = ?", (file,))
        return {number: Part(*rest) for number, *rest in rows}

    def finish_file(self, file: int, whole: Part, parts: int) -> None:
        """Close a file, keeping its first `parts` parts."""
        self._db.execute("DELETE FROM parts WHERE file = ? AND number >= ?", (file, parts))
        self._db.execute(
            "UPDATE files SET status = ?, message = ?, duration_s = ? WHERE id = ?",
            (whole.status, printable(whole.message), whole.end_s, file),
        )

    def guesses(self, file: int) -> Iterable[bytes]:
        return (row[0] for row in self._db.execute("SELECT guesses FROM parts WHERE file = ? ORDER BY number", (file,)))

    def note_output(self, path: str, digest: bytes) -> None:
        """Remember that Dunnock wrote this content under this name, and so may replace it."""
        self._db.execute("REPLACE INTO outputs VALUES (?, ?)", (path, digest))

    def wrote(self, path: str, digest: bytes) -> bool:
        query = "SELECT 1 FROM outputs WHERE path = ? AND digest = ?"
        return self._db.execute(query, (path, digest)).fetchone() is not None


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    """Lock the folder for this process. SQLite's errors come out as Dunnock's, saying what to do."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file; give a folder for the results")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / JOURNAL
    try:
        with closing(sqlite3.connect(path, timeout=0.2)) as connection:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE")
            _check_format(connection, path)
            connection.commit()
            yield Journal(folder.resolve(), connection)
            connection.commit()
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            raise UsageError(f"{folder} is in use by another run; wait for it, or choose another folder") from None
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise DunnockError(f"{path}: {error}; make room on the disk, and the same command continues") from None
        raise DunnockError(f"{path} cannot be used: {error}") from None


def _check_format(connection: sqlite3.Connection, path: Path) -> None:
    if connection.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
        for statement in _SCHEMA:
            connection.execute(statement)
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise UsageError(f"{path} is not a survey's journal; choose another folder")
    if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
        raise UsageError(
            f"{path} was made by a newer Dunnock (format {version}; this one reads up to {FORMAT_VERSION}); "
            "upgrade Dunnock to use it"
        )
