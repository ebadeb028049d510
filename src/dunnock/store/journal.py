"""A survey's journal, in SQLite: its recordings, and every prediction before thresholds. One run at a time writes."""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from dunnock.audio.identity import Identity, sound_id
from dunnock.audio.silence import format_spans, parse_spans, silent_spans
from dunnock.errors import DunnockError, UsageError
from dunnock.store.database import CANNOT_LOCK, connect, stored_format
from dunnock.store.layout import JOURNAL
from dunnock.store.parts import FileInfo, PackedChunk, Part

FORMAT_VERSION = 3
COMMIT_EVERY_S = 0.5
"""Each commit waits for the disk, so they are spaced; a kill loses this much work, and the tasks under way."""

_APPLICATION_ID = int.from_bytes(b"DnkJ")
_LOCK = ".running"
RESULTS_SCHEMA = (
    """CREATE TABLE recordings (
        row INTEGER PRIMARY KEY, file TEXT, duration_s REAL, status TEXT, message TEXT, time TEXT, site TEXT,
        timezone TEXT, latitude REAL, longitude REAL, effort_s REAL, unheard_s TEXT, sound TEXT, clock_zone TEXT,
        search INTEGER, other_sounds TEXT)""",
    # Blocks of packed rows, as `results` lays them out. A million SQL rows would take a second to read.
    "CREATE TABLE detections (block BLOB NOT NULL)",
)
# Paths are blobs, because a file's name need not be valid text.
SCHEMA = (
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT)",
    """CREATE TABLE files (
        id INTEGER PRIMARY KEY, path BLOB UNIQUE, size INTEGER, mtime_ns INTEGER,
        parts INTEGER, fingerprint BLOB, start TEXT, latitude REAL, longitude REAL, note TEXT,
        status TEXT, message TEXT, duration_s REAL, stamp TEXT, sound TEXT, unheard TEXT, limits TEXT, remark TEXT,
        damaged INTEGER, rate INTEGER, is_new INTEGER, former_sounds TEXT)""",
    """CREATE TABLE parts (
        file INTEGER, number INTEGER, status TEXT, message TEXT, end_s REAL, last INTEGER, guesses BLOB,
        rate DEFAULT 0, digests, silences, is_described, PRIMARY KEY (file, number))""",
    "CREATE TABLE outputs (path TEXT, digest BLOB, PRIMARY KEY (path, digest)) WITHOUT ROWID",
    """CREATE TABLE staged (
        file INTEGER, chunk INTEGER, rows INTEGER, width INTEGER, content BLOB, PRIMARY KEY (file, chunk))""",
    *RESULTS_SCHEMA,
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
# A staged row with this chunk says that all of a file's descriptions are there.
_COMPLETE = -1

CheckRate = Callable[[int], tuple[str, str]]


class Entry(NamedTuple):
    """A file in the journal. `path` is relative to the survey's folder, and `status` is None until it is finished.

    `sound` is the id of its content, and `unheard` its silent spans. `limits` is the key of the species filter that its
    predictions were made with, or None while it has none. `remark` and `damaged` say how decoding went; `status` and
    `message` add whether its sample `rate` suits the model. It `is_new` until it has been compared with the files that
    are gone. `former_sounds` are the ids of the encodings that it replaced, separated by spaces.
    """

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
    status: str | None = None
    message: str = ""
    duration_s: float = 0.0
    stamp: str = ""
    sound: str = ""
    unheard: str = ""
    limits: str | None = ""
    remark: str = ""
    damaged: bool = False
    rate: int = 0
    is_new: bool = False
    former_sounds: str = ""

    @property
    def identity(self) -> Identity:
        return Identity(self.sound, self.size, self.mtime_ns, self.fingerprint)

    @property
    def has_predictions(self) -> bool:
        return self.status in ("ok", "partial") and self.limits is not None

    @property
    def effort_s(self) -> float:
        lost_s = sum(end_s - start_s for start_s, end_s in parse_spans(self.unheard))
        return max(round(round(self.duration_s, 3) - lost_s, 3), 0.0) if lost_s else self.duration_s

    def with_rate_checked(self, check_rate: CheckRate) -> "Entry":
        """Give a copy whose status and message say how decoding went, and whether the sample rate suits the model."""
        status, note = check_rate(self.rate) if self.rate else ("ok", "")
        if status == "failed":
            return self._replace(status=status, message=note, duration_s=0.0, sound="", unheard="")
        message = self.remark if note in self.remark else "; ".join(filter(None, [self.remark, note]))
        return self._replace(status="partial" if self.damaged else status, message=message)


class StagedChunk(NamedTuple):
    file: int
    chunk: int
    rows: int
    width: int


def printable(name: str) -> str:
    """Make a name or message storable as UTF-8, by spelling bytes that are not text like %E9."""
    if name.isascii():
        return name
    return "".join(f"%{ord(each) & 0xFF:02X}" if "\ud800" <= each <= "\udfff" else each for each in name)


def absolute(home: str, name: str) -> str:
    """Give the path of a recording that the survey in the folder `home` calls `name`."""
    return os.path.normpath(os.path.join(home, name))  # noqa: PTH118


class Journal:
    """An open journal. Nothing is on disk until `commit`, so each file's changes are kept together or not at all."""

    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder = folder
        self.staged_bytes = 0
        """The size of the descriptions that this run has staged and not yet dropped."""
        self.connection = self._db = connection
        self._committed_at = time.monotonic()

    def commit(self) -> None:
        self._db.commit()
        self._committed_at = time.monotonic()

    def commit_at_intervals(self) -> bool:
        if is_due := time.monotonic() - self._committed_at >= COMMIT_EVERY_S:
            self.commit()
        return is_due

    def get(self, name: str) -> Any:
        row = self._db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else None

    def set(self, name: str, value: Any) -> None:
        self._db.execute("REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))

    def mark_tables_stale(self) -> None:
        self.set("tables", None)

    def has_predictions(self) -> bool:
        return self._db.execute("SELECT 1 FROM parts WHERE status != 'failed'").fetchone() is not None

    def is_fully_scored(self) -> bool:
        """Tell whether every recording that was decoded has this model's predictions."""
        query = "SELECT 1 FROM files WHERE limits IS NULL AND status IN ('ok', 'partial') AND path IS NOT NULL"
        return self._db.execute(query).fetchone() is None

    def bind(self, wanted: dict[str, object]) -> None:
        """Store the `model`, its `sha256` and the `channel`, or refuse if there are predictions made with others."""
        held = self.get("analysis")
        if not self.has_predictions():
            self.set("analysis", wanted)
        elif held["sha256"] != wanted["sha256"]:
            raise UsageError(
                f"{self.folder} holds the results of another model, which was called {held['model']}; "
                f"choose another folder, as in `dunnock analyze MODEL {self.folder} -o next`, which keeps the review"
            )
        elif held["channel"] != wanted["channel"]:
            option = "without --channel" if held["channel"] is None else f"with --channel {held['channel']}"
            raise UsageError(f"{self.folder} holds results made {option}; do the same, or choose another folder")

    def entries(self, *, with_remarks: bool = False) -> Iterator[Entry]:
        """Yield every file or, `with_remarks`, only those that have a message or a note."""
        query = "SELECT * FROM files WHERE path IS NOT NULL" + (" AND message || note != ''" if with_remarks else "")
        for number, path, *rest in self._db.execute(query):
            yield Entry(number, os.fsdecode(path), *rest)

    def add(self, entry: Entry) -> int:
        """Add a file in place of any other at its path, and give its id."""
        self.displace(entry.path)
        marks = ", ?" * (len(entry) - 1)
        cursor = self._db.execute(f"INSERT INTO files VALUES (NULL{marks})", (os.fsencode(entry.path), *entry[2:]))
        return cursor.lastrowid or 0

    def update(self, entry: Entry, *, changes_tables: bool = True) -> None:
        assignments = ", ".join(f"{name} = ?" for name in Entry._fields[2:])
        self._db.execute(f"UPDATE files SET {assignments} WHERE id = ?", (*entry[2:], entry.id))
        if changes_tables:
            self.mark_tables_stale()

    def copy(self, file: int, entry: Entry) -> None:
        """Add a new path with the predictions of another file."""
        self._db.execute(
            "INSERT INTO parts (file, number, status, message, end_s, last, guesses) "
            "SELECT ?, number, status, message, end_s, last, guesses FROM parts WHERE file = ?",
            (self.add(entry._replace(is_new=True)), file),
        )

    def displace(self, path: str) -> None:
        """Take a file out of the survey. Until `drop_displaced` it can still be copied, as when two swap places."""
        self._db.execute("UPDATE files SET path = NULL WHERE path = ?", (os.fsencode(path),))
        self.mark_tables_stale()

    def drop_displaced(self) -> None:
        for table, column in (("parts", "file"), ("staged", "file"), ("files", "id")):
            self._db.execute(f"DELETE FROM {table} WHERE {column} IN (SELECT id FROM files WHERE path IS NULL)")

    def clear_new(self) -> None:
        self._db.execute("UPDATE files SET is_new = 0 WHERE is_new AND status IS NOT NULL")

    def begin_file(self, name: str, size: int, mtime_ns: int, stamp: str, info: FileInfo, filter_key: str) -> int:
        return self.add(Entry(0, name, size, mtime_ns, *info, stamp=stamp, limits=filter_key, is_new=True))

    def outdate_predictions(self) -> None:
        """Mark every recording as still to be scored, as when another model takes over."""
        self._db.execute("UPDATE files SET limits = NULL")
        self.mark_tables_stale()

    def add_part(self, file: int, number: int, part: Part) -> None:
        stored = part._replace(message=printable(part.message))[: Part._fields.index("silences")]
        self._db.execute(
            "REPLACE INTO parts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (file, number, *stored, json.dumps(part.silences), part.described is not None),
        )
        for chunk in part.described or ():
            self._db.execute("REPLACE INTO staged VALUES (?, ?, ?, ?, ?)", (file, *chunk))
            self.staged_bytes += len(chunk.content)

    def parts(self, file: int) -> dict[int, Part]:
        """Give a file's finished parts by number, without their predictions and descriptions."""
        columns = "number, silences, is_described, status, message, end_s, last, X'', rate, digests"
        rows = self._db.execute(f"SELECT {columns} FROM parts WHERE file = ?", (file,))
        return {
            number: Part._make([*rest, json.loads(silences or "[]"), () if is_described else None, False])
            for number, silences, is_described, *rest in rows
        }

    def finish_file(self, file: int, whole: Part, parts: int, check_rate: CheckRate, channel: int | None) -> None:
        """Store how the `whole` file was decoded, and keep only its first `parts` parts."""
        number, path, *rest = self._db.execute("SELECT * FROM files WHERE id = ?", (file,)).fetchone()
        message, damaged = printable(whole.message), whole.status == "partial"
        entry = Entry(number, path, *rest)._replace(status=whole.status, message=message, duration_s=whole.end_s)
        if whole.status != "failed":
            sound = "" if whole.digests is None else sound_id([whole.digests], channel)
            unheard = format_spans(silent_spans(whole.silences, whole.end_s, damaged=damaged))
            entry = entry._replace(sound=sound, unheard=unheard, remark=message, damaged=damaged, rate=whole.rate)
            entry = entry.with_rate_checked(check_rate)
        self.update(entry)
        self._db.execute("DELETE FROM parts WHERE file = ? AND number >= ?", (file, parts))
        if entry.sound and whole.described is not None:
            self._db.execute("REPLACE INTO staged VALUES (?, ?, 0, 0, X'')", (file, _COMPLETE))
        else:
            self._db.execute("DELETE FROM staged WHERE file = ?", (file,))

    def replace_predictions(self, entry: Entry, predictions: Sequence[bytes]) -> None:
        self.update(entry)
        self._db.execute("DELETE FROM parts WHERE file = ?", (entry.id,))
        for number, packed in enumerate(predictions) if entry.status != "failed" else ():
            self.add_part(entry.id, number, Part("ok", predictions=packed))

    def staged(self) -> dict[str, list[StagedChunk]]:
        """List the chunks of descriptions that wait here to be written, by the sound id of each finished file."""
        found: dict[str, list[StagedChunk]] = {}
        query = "SELECT id, sound FROM staged JOIN files ON id = file WHERE chunk = ?"
        for file, sound in self._db.execute(query, (_COMPLETE,)).fetchall():
            query = "SELECT file, chunk, rows, width FROM staged WHERE file = ? AND chunk > ? ORDER BY chunk"
            found[sound] = list(map(StagedChunk._make, self._db.execute(query, (file, _COMPLETE))))
        return found

    def staged_chunk(self, chunk: StagedChunk) -> PackedChunk:
        query = "SELECT chunk, rows, width, content FROM staged WHERE file = ? AND chunk = ?"
        return PackedChunk._make(self._db.execute(query, chunk[:2]).fetchone())

    def drop_staged(self) -> None:
        """Delete the staged descriptions of the finished files."""
        self._db.execute("DELETE FROM staged WHERE file IN (SELECT file FROM staged WHERE chunk = ?)", (_COMPLETE,))
        self.staged_bytes = 0

    def compact(self) -> None:
        """Free the space that staged descriptions took, if it is over a quarter of the database."""
        free, pages = (self._db.execute(f"PRAGMA {name}_count").fetchone()[0] for name in ("freelist", "page"))
        if free > pages / 4:
            self.commit()
            self._db.execute("VACUUM")

    def predictions(self, file: int) -> Iterable[bytes]:
        return (row[0] for row in self._db.execute("SELECT guesses FROM parts WHERE file = ? ORDER BY number", (file,)))

    def note_output(self, path: str, digest: bytes) -> None:
        """Remember that Dunnock wrote this content under this name, and so may replace it."""
        self._db.execute("REPLACE INTO outputs VALUES (?, ?)", (path, digest))

    def wrote(self, path: str, digest: bytes) -> bool:
        query = "SELECT 1 FROM outputs WHERE path = ? AND digest = ?"
        return self._db.execute(query, (path, digest)).fetchone() is not None

    def outputs(self, folder: str) -> list[str]:
        """List the files below a folder that Dunnock has ever written."""
        query = "SELECT DISTINCT path FROM outputs WHERE path BETWEEN ? AND ?"
        return [row[0] for row in self._db.execute(query, (f"{folder}/", f"{folder}0"))]  # "0" sorts just after "/".

    def forget_output(self, path: str) -> None:
        self._db.execute("DELETE FROM outputs WHERE path = ?", (path,))


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    """Open the journal of a folder that is new or migrated, and keep other runs out of it. Readers may go on."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file; give a folder for the results")
    folder.mkdir(parents=True, exist_ok=True)
    folder = folder.resolve()
    with one_writer(folder), connect(folder / JOURNAL) as connection:
        if not journal_format(connection, folder / JOURNAL):
            for statement in ("BEGIN IMMEDIATE", *SCHEMA, "COMMIT"):
                connection.execute(statement)
        yield Journal(folder, connection)
        connection.commit()


@contextmanager
def read_journal(folder: Path) -> Iterator[Journal]:
    with connect(folder / JOURNAL) as connection:
        connection.execute("BEGIN")
        yield Journal(folder.resolve(), connection)


@contextmanager
def one_writer(folder: Path) -> Iterator[None]:
    """Lock a folder against other runs. The system frees the lock when the process ends, even if it is killed."""
    from filelock import FileLock, Timeout

    try:
        lock = FileLock(folder / _LOCK).acquire(timeout=0.2)
    except Timeout:
        raise UsageError(f"{folder} is in use by another run; wait for it, or choose another folder") from None
    except NotImplementedError:
        raise DunnockError(f"{folder}: {CANNOT_LOCK}") from None
    with lock:
        yield


def journal_format(connection: sqlite3.Connection, path: Path) -> int:
    """Give the journal's format number, or 0 if it is new. Refuse any other database."""
    if connection.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
        return 0
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise UsageError(f"{path} is not a survey's journal; choose another folder")
    return stored_format(connection, path, FORMAT_VERSION)
