"""The part of a survey's journal that readers see: recordings with their places, and detections with their ids.

A run replaces all of it in one transaction, so a review or a report can go on beside the run.
"""

import hashlib
import json
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dunnock.arrays import BOX_COLUMNS, Ints
from dunnock.errors import DunnockError, UsageError
from dunnock.labels.paths import for_table, map_distinct
from dunnock.labels.sheets.csv_out import rounded
from dunnock.labels.sheets.text import TEXT
from dunnock.store.database import connect
from dunnock.store.journal import absolute, printable
from dunnock.store.layout import BATCH_ROWS, JOURNAL

FILE_COLUMNS = [
    *("file", "duration_s", "status", "message", "time", "site", "timezone", "latitude", "longitude"),
    *("effort_s", "unheard_s", "sound"),
]
"""The columns of files.csv."""
RECORDING_COLUMNS = [*FILE_COLUMNS, "clock_zone", "search", "other_sounds"]
"""`clock_zone` is the name of the zone of `time`, if any. `search` is the position of the recording's `Search`.

`other_sounds` are the ids of its other encodings, separated by spaces.
"""
_RECORDING_NUMBERS = ["duration_s", "latitude", "longitude", "effort_s"]
_NUMBERS = [*BOX_COLUMNS, "probability"]
_DETECTION = np.dtype(
    [("row", "<i4"), ("id", "<i8"), ("class", "<i4"), ("unexpected", "?"), *((name, "<f8") for name in _NUMBERS)]
)
_NO_BAND = -1.0


class NoResults(UsageError):
    """The error for a survey whose first run has not yet stored any results."""


class Search(NamedTuple):
    """The classes that some recordings were searched for, as positions among the model's classes.

    `possible` are those that the species filter allows, or None for all. The sample rate was too low for `too_high`.
    """

    possible: Sequence[int] | None = None
    too_high: Sequence[int] = ()


def write_recordings(connection: sqlite3.Connection, home: Path, table: pd.DataFrame) -> None:
    """Delete the old results, and store a table of RECORDING_COLUMNS, whose `file` is absolute."""
    for name in ("recordings", "detections"):
        connection.execute(f"DELETE FROM {name}")
    table = table[RECORDING_COLUMNS].assign(file=for_table(table["file"], Path(printable(str(home)))))
    table = table.assign(**{name: rounded(table[name], name) for name in _RECORDING_NUMBERS})
    rows = table.reset_index(drop=True).itertuples(name=None)
    connection.executemany(f"INSERT INTO recordings VALUES (?{', ?' * len(RECORDING_COLUMNS)})", rows)


def write_detections(connection: sqlite3.Connection, table: pd.DataFrame, keys: NDArray[np.uint64]) -> None:
    """Add rows of `row`, `label`, `class`, `unexpected`, the box and `probability`, in order of `row` and time.

    `row` is the recording, and `keys` are the `recording_keys`. Numbers are rounded as the tables show them.
    """
    table = table.assign(**{name: rounded(table[name], name) for name in _NUMBERS})
    table = table.assign(id=detection_ids(keys[table["row"].to_numpy()], table))
    block = np.empty(len(table), _DETECTION)
    for name in _DETECTION.names or ():
        block[name] = table[name]
    connection.execute("INSERT INTO detections VALUES (?)", (block.tobytes(),))


def finish_results(
    connection: sqlite3.Connection, about: Mapping[str, Any], labels: Sequence[str], searches: Sequence[Search]
) -> None:
    """Store a new edition. `about` is survey.json; `labels` are the model's classes, `unknown`, then any others."""
    edition = secrets.randbits(62) + 1
    values = {"about": about, "labels": labels, "searches": searches, "edition": edition}
    connection.executemany("REPLACE INTO settings VALUES (?, ?)", ((k, json.dumps(v)) for k, v in values.items()))


def recording_keys(recordings: pd.DataFrame) -> NDArray[np.uint64]:
    """Give each recording a hash of its sound, which stays the same wherever its file is."""
    sounds = recordings["sound"].where(recordings["sound"] != "", recordings["file"])
    repeats = sounds.groupby(sounds).cumcount()  # The same sound may count at two sites.
    return _hashes(f"{sound} {repeat}" for sound, repeat in zip(sounds, repeats, strict=True))


def detection_ids(keys: NDArray[np.uint64], table: pd.DataFrame) -> NDArray[np.int64]:
    """Hash each detection's recording, box and label into an id, which outlasts a new run, threshold or copy."""
    which, labels = pd.factorize(table["label"])
    boxes = np.rint(table[BOX_COLUMNS].fillna(_NO_BAND).to_numpy(float) * [1e4, 1e4, 1, 1]).astype(np.int64)
    mixed = keys ^ _hashes(labels)[which]
    for column in boxes.view(np.uint64).T:
        mixed = mix_hashes(mixed, column)
    return np.asarray((mixed >> np.uint64(1)).astype(np.int64))


def mix_hashes(hashes: NDArray[np.uint64], values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Add a value to each hash, with the finaliser of SplitMix64."""
    mixed = hashes + values
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray((mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB))


def _hashes(texts: Iterable[str]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts), "<u8")


class Results:
    """One edition of a survey's results. `recordings` has RECORDING_COLUMNS, with `file` absolute."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL
        with connect(self._path) as connection:
            connection.execute("BEGIN")
            query = "SELECT name, value FROM settings WHERE name IN ('about', 'labels', 'searches', 'edition')"
            stored = {name: json.loads(value) for name, value in connection.execute(query)}
            if "edition" not in stored:
                raise NoResults(f"{folder} has no results yet; run `dunnock analyze` into it to its end")
            rows = connection.execute(f"SELECT {', '.join(RECORDING_COLUMNS)} FROM recordings ORDER BY row").fetchall()
        self.edition: int = stored["edition"]
        self.about: dict[str, Any] = stored["about"]
        self.labels: list[str] = stored["labels"]
        self.searches = list(map(Search._make, stored["searches"]))
        kinds = dict.fromkeys(RECORDING_COLUMNS, str) | dict.fromkeys(_RECORDING_NUMBERS, float) | {"search": int}
        table, home = pd.DataFrame(rows, columns=RECORDING_COLUMNS).astype(kinds), printable(str(folder))
        self.recordings = table.assign(file=map_distinct(table["file"], lambda name: absolute(home, name)))

    def detection_batches(self) -> Iterator[pd.DataFrame]:
        """Yield `file`, the box, `label`, `probability`, `id`, `row` and `unexpected`.

        There is at least one batch, and no recording is in two.
        """
        labels, waiting = pd.array(self.labels, dtype=TEXT), np.empty(0, _DETECTION)
        for block in self._blocks():
            waiting = np.concatenate([waiting, block])
            while len(waiting) > BATCH_ROWS and waiting["row"][-1] > (last := waiting["row"][BATCH_ROWS - 1]):
                batch, waiting = np.split(waiting, [np.searchsorted(waiting["row"], last, side="right")])
                yield self._table(batch, labels)
        yield self._table(waiting, labels)

    def _blocks(self) -> Iterator[NDArray[np.void]]:
        """Read each block in a transaction of its own, so that a slow reader never holds up a run."""
        query, rowid = "SELECT rowid, block FROM detections WHERE rowid > ? ORDER BY rowid LIMIT 1", 0
        while True:
            with connect(self._path) as connection:
                connection.execute("BEGIN")
                if read_edition(connection) != self.edition:
                    raise DunnockError(f"a run changed {self._path.parent} while it was being read; try again")
                found = connection.execute(query, (rowid,)).fetchone()
            if found is None:
                return
            rowid, block = found
            yield np.frombuffer(block, _DETECTION)

    def _table(self, batch: NDArray[np.void], labels: "pd.api.extensions.ExtensionArray") -> pd.DataFrame:
        rows = batch["row"].astype(int)
        columns = {"file": self.recordings["file"].array[rows], **{name: batch[name] for name in BOX_COLUMNS}}
        columns |= {"label": labels[batch["class"]], "probability": batch["probability"], "id": batch["id"]}
        return pd.DataFrame(columns | {"row": rows, "unexpected": batch["unexpected"]})

    def is_searched(self, labels: Sequence[str]) -> NDArray[np.bool_]:
        """Give shape (searches, labels): whether the model has the label, and could have named it there."""
        classes: Ints = pd.Index(self.labels).get_indexer(pd.Index(labels))
        rows = [
            (classes >= 0) & (possible is None or np.isin(classes, possible)) & ~np.isin(classes, too_high)
            for possible, too_high in self.searches
        ]
        return np.array(rows, bool).reshape(len(rows), len(labels))


def read_edition(connection: sqlite3.Connection) -> int:
    stored = connection.execute("SELECT value FROM settings WHERE name = 'edition'").fetchone()
    return int(stored[0]) if stored else 0
