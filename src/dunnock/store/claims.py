"""The songs that each open review page shows, so that people who review at the same time get different ones."""

import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from dunnock.errors import DunnockError
from dunnock.store.database import connect

_FILE = ".claims.sqlite"
_LIFE_S = 150.0  # A page renews its claims sooner than this, even if the browser slows a hidden tab down.


def claim(folder: Path, tab: str, songs: Collection[int]) -> None:
    """Reserve these songs for a browser tab, and release those that it held before."""
    with suppress(DunnockError), connect(folder / _FILE) as claims, claims:  # A read-only folder can still be viewed.
        claims.execute("PRAGMA synchronous = OFF")
        claims.execute("CREATE TABLE IF NOT EXISTS claims (tab TEXT, song INTEGER, until REAL)")
        claims.execute("DELETE FROM claims WHERE tab = ? OR until < ?", (tab, time.time()))
        claims.executemany(
            "INSERT INTO claims VALUES (?, ?, ?)", ((tab, song, time.time() + _LIFE_S) for song in songs)
        )


def claimed_by_others(folder: Path, tab: str) -> set[int]:
    if (folder / _FILE).is_file():
        with suppress(DunnockError), connect(folder / _FILE) as claims:
            rows = claims.execute("SELECT song FROM claims WHERE tab != ? AND until > ?", (tab, time.time()))
            return {song for (song,) in rows}
    return set()
