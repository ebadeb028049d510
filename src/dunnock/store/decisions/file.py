"""The file decisions.sqlite, with a row for every decision ever made. No verdict in it is changed or deleted."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dunnock.files import DECISIONS, PathLike
from dunnock.store.database import connect, exists, stored_format

FORMAT_VERSION = 3
SCHEMA = (
    """CREATE TABLE decisions (
        uid TEXT PRIMARY KEY, replaces TEXT NOT NULL, decided_at TEXT NOT NULL, reviewer TEXT NOT NULL,
        relative_file TEXT NOT NULL, file TEXT NOT NULL, sound TEXT, size INTEGER, mtime_ns INTEGER, fingerprint BLOB,
        detection INTEGER NOT NULL, song INTEGER NOT NULL,
        start_s REAL NOT NULL, end_s REAL NOT NULL, low_hz REAL, high_hz REAL, label TEXT NOT NULL,
        verdict TEXT NOT NULL, note TEXT NOT NULL, proposed TEXT NOT NULL, probability REAL,
        seen_start_s REAL NOT NULL, seen_end_s REAL NOT NULL, seen_low_hz REAL, seen_high_hz REAL,
        chosen_by TEXT NOT NULL, follows TEXT NOT NULL)""",
    "CREATE TABLE undone (uid TEXT PRIMARY KEY)",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


def has_decisions(folder: PathLike) -> bool:
    return exists(Path(folder, DECISIONS).resolve())


def select(folder: PathLike, query: str) -> list[tuple[Any, ...]]:
    """Run a query and give its rows, or none if nothing has been decided."""
    if not has_decisions(folder):
        return []
    path = Path(folder, DECISIONS).resolve()
    with connect(path) as store:
        return store.execute(query).fetchall() if stored_format(store, path, FORMAT_VERSION) else []


def count_changes(folder: PathLike) -> int:
    """Give a number that grows with every decision and every undoing."""
    counts = select(folder, "SELECT MAX(rowid) FROM decisions UNION ALL SELECT COUNT(*) FROM undone")
    return sum(count or 0 for (count,) in counts)


@contextmanager
def writing(folder: PathLike) -> Iterator[sqlite3.Connection]:
    """Open one transaction, which is on disk when the block ends."""
    path = Path(folder, DECISIONS).resolve()
    with connect(path) as store, store:
        store.execute("PRAGMA synchronous = EXTRA")
        store.execute("BEGIN IMMEDIATE")
        for statement in () if stored_format(store, path, FORMAT_VERSION) else SCHEMA:
            store.execute(statement)
        yield store


def insert_rows(store: sqlite3.Connection, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> int:
    """Add the rows whose `uid` is new, and count them."""
    marks = ", ".join("?" * len(columns))
    query = f"INSERT INTO decisions ({', '.join(columns)}) VALUES ({marks}) ON CONFLICT (uid) DO NOTHING"
    return store.executemany(query, rows).rowcount
