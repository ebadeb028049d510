"""Opening a survey's SQLite files. They use a rollback journal, since a write-ahead log fails on a network share."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from dunnock.errors import DunnockError, UsageError

_WAIT_S = 120.0  # for another process, which holds a lock only while it reads or commits
_NO_LOCKS = (sqlite3.SQLITE_IOERR_LOCK, sqlite3.SQLITE_IOERR_RDLOCK, sqlite3.SQLITE_IOERR_CHECKRESERVEDLOCK)
CANNOT_LOCK = "its disk or network share cannot lock files; turn locking on there, or keep the results on a local disk"

_migrated_copies: dict[Path, Path] = {}


@contextmanager
def connect(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a database, and turn SQLite's errors into DunnockErrors that say what to do."""
    try:
        with closing(sqlite3.connect(_migrated_copies.get(path, path), timeout=_WAIT_S)) as connection:
            yield connection
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0)
        if code in _NO_LOCKS or code & 0xFF == sqlite3.SQLITE_BUSY:
            raise DunnockError(f"{path} stays locked: another program has it open, or {CANNOT_LOCK}") from None
        if code & 0xFF == sqlite3.SQLITE_FULL:
            raise DunnockError(f"{path}: {error}; make room on the disk, and the same command continues") from None
        if code & 0xFF == sqlite3.SQLITE_IOERR:
            raise DunnockError(f"{path}: {error}; is the disk full or unplugged? The same command continues") from None
        raise DunnockError(f"{path} cannot be used: {error}") from None


def stored_format(connection: sqlite3.Connection, path: Path, newest: int) -> int:
    """Give the format's number, which is 0 for an empty database, and refuse one from a later release."""
    version = int(connection.execute("PRAGMA user_version").fetchone()[0])
    if version > newest:
        raise UsageError(
            f"{path} was made by a newer Dunnock (format {version}; this one reads up to {newest}); upgrade Dunnock"
        )
    return version


def copy_if_read_only(path: Path) -> None:
    """Let this process use a temporary copy of a database that must be migrated but cannot be written."""
    is_writable = os.access(path.parent, os.W_OK) and (os.access(path, os.W_OK) or not path.exists())
    if path not in _migrated_copies and not is_writable:
        _migrated_copies[path] = Path(_scratch().name, f"{len(_migrated_copies)}.sqlite")
        if path.exists():
            shutil.copyfile(path, _migrated_copies[path])


def exists(path: Path) -> bool:
    return path in _migrated_copies or path.is_file()


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="dunnock-")
