"""The file decisions.sqlite: a row for every decision ever made, in the order in which they count."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from dunnock.errors import LabelError
from dunnock.files import PathLike

DECISIONS_FILE = "decisions.sqlite"
FORMAT_VERSION = 2

_FORMAT_1 = """CREATE TABLE decisions (
    action INTEGER NOT NULL, decided_at TEXT NOT NULL, relative_file TEXT NOT NULL, file TEXT NOT NULL,
    start_s REAL NOT NULL, end_s REAL NOT NULL, low_hz REAL, high_hz REAL, label TEXT NOT NULL,
    verdict TEXT NOT NULL, proposed TEXT NOT NULL, probability REAL,
    seen_start_s REAL NOT NULL, seen_end_s REAL NOT NULL, seen_low_hz REAL, seen_high_hz REAL
)"""
# Each with its type, and the value that a row of format 1 has. The last four are the recording's `Identity`.
_ADDED_IN_FORMAT_2 = {
    "chosen_by": ("TEXT", "''"),
    "follows": ("TEXT", "''"),
    "sound": ("TEXT", "''"),
    "size": ("INTEGER", "-1"),
    "mtime_ns": ("INTEGER", "0"),
    "fingerprint": ("BLOB", "NULL"),
}


def has_decisions(folder: PathLike) -> bool:
    return Path(folder, DECISIONS_FILE).is_file()


def read_rows(folder: PathLike, columns: Sequence[str]) -> list[tuple[Any, ...]]:
    """In any format, without changing the file, which may be on a read-only disk."""
    if not has_decisions(folder):
        return []
    with _connect(folder) as store:
        if not (present := _columns(store)):
            return []
        wanted = (name if name in present else _ADDED_IN_FORMAT_2[name][1] for name in columns)
        return store.execute(f"SELECT {', '.join(wanted)} FROM decisions ORDER BY rowid").fetchall()


@contextmanager
def writing(folder: PathLike) -> Iterator[sqlite3.Connection]:
    """One transaction, on the present format. It is on disk when the block ends."""
    with _connect(folder) as store, store:
        store.execute("BEGIN IMMEDIATE")
        if not _columns(store):
            store.execute(_FORMAT_1)
            store.execute("CREATE INDEX by_action ON decisions (action)")
        present = _columns(store)
        for name, (kind, default) in _ADDED_IN_FORMAT_2.items():
            if name not in present:
                store.execute(f"ALTER TABLE decisions ADD COLUMN {name} {kind} DEFAULT {default}")
        store.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        yield store


def insert_rows(store: sqlite3.Connection, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    store.executemany(f"INSERT INTO decisions ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})", rows)


def last_action(store: sqlite3.Connection) -> int:
    return int(store.execute("SELECT COALESCE(MAX(action), 0) FROM decisions").fetchone()[0])


@contextmanager
def _connect(folder: PathLike) -> Iterator[sqlite3.Connection]:
    path = Path(folder, DECISIONS_FILE)
    try:
        with closing(sqlite3.connect(path, timeout=30)) as store:
            store.execute("PRAGMA synchronous = EXTRA")
            version = store.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise LabelError(f"{path} has format {version}, and this Dunnock reads up to {FORMAT_VERSION}; upgrade")
            yield store
    except sqlite3.Error as error:
        raise LabelError(f"{path}: cannot use the review decisions: {error}") from error


def _columns(store: sqlite3.Connection) -> set[str]:
    return {row[1] for row in store.execute("PRAGMA table_info(decisions)")}
