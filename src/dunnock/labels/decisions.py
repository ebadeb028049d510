"""What a reviewer decided, in FOLDER/decisions.sqlite.

A decision is about a sound, known by its recording and box, so it outlives the table that prompted it.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Ints, ragged_ranges
from dunnock.errors import LabelError
from dunnock.files import PathLike
from dunnock.labels.events import EVENT_COLUMNS

DECISIONS_FILE = "decisions.sqlite"
FORMAT_VERSION = 2
REJECTED_LABEL = "noise"

SEEN_COLUMNS = [f"seen_{column}" for column in BOX_COLUMNS]
DECISION_COLUMNS = [*EVENT_COLUMNS, "verdict", "proposed", "probability", *SEEN_COLUMNS]
"""`label` and the box are what the reviewer says is there. `proposed` and `probability` are what the table said.

`file` and the box as first seen identify the sound. The verdict is `accepted`; `rejected`, which means none of the
classes and has the label `noise`; `relabelled`, to `unknown` if the proposal is wrong and the answer is not known;
`drawn`, for a missed sound; `grouped`, for one named with its whole cluster; or `cleared`, which withdraws the
earlier decisions about the sound.
"""
CONTEXT_COLUMNS = ["chosen_by", "follows"]
"""Text that is "" unless given: the queue that showed the card, and the cluster whose name the label follows."""

_NUMBERS = [*BOX_COLUMNS, "probability", *SEEN_COLUMNS]
_STORED = ["action", "decided_at", "relative_file", *DECISION_COLUMNS, *CONTEXT_COLUMNS]
_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS decisions (
    action INTEGER NOT NULL, decided_at TEXT NOT NULL, relative_file TEXT NOT NULL, file TEXT NOT NULL,
    start_s REAL NOT NULL, end_s REAL NOT NULL, low_hz REAL, high_hz REAL, label TEXT NOT NULL,
    verdict TEXT NOT NULL, proposed TEXT NOT NULL, probability REAL,
    seen_start_s REAL NOT NULL, seen_end_s REAL NOT NULL, seen_low_hz REAL, seen_high_hz REAL
);
CREATE INDEX IF NOT EXISTS by_action ON decisions (action);
PRAGMA user_version = 1;
COMMIT;
"""


def has_decisions(folder: PathLike) -> bool:
    return Path(folder, DECISIONS_FILE).is_file()


def add_decisions(folder: PathLike, decisions: pd.DataFrame) -> int:
    """Store rows of DECISION_COLUMNS and any CONTEXT_COLUMNS as one action, all or none, and return its number."""
    home = Path(folder).resolve()
    relative = {file: _relative(file, home) for file in decisions["file"].unique()}
    with _connect(folder) as store:
        if _is_blank(store):
            store.executescript(_SCHEMA)
        with store:
            store.execute("BEGIN IMMEDIATE")
            if store.execute("PRAGMA user_version").fetchone()[0] == 1:
                for column in CONTEXT_COLUMNS:
                    store.execute(f"ALTER TABLE decisions ADD COLUMN {column} TEXT NOT NULL DEFAULT ''")
                store.execute("PRAGMA user_version = 2")
            action: int = store.execute("SELECT COALESCE(MAX(action), 0) + 1 FROM decisions").fetchone()[0]
            now = datetime.now(UTC).isoformat(timespec="seconds")
            context = decisions.reindex(columns=CONTEXT_COLUMNS, fill_value="")
            rows = np.hstack([decisions[DECISION_COLUMNS].to_numpy(object), context.to_numpy(object)]).tolist()
            store.executemany(
                f"INSERT INTO decisions ({', '.join(_STORED)}) VALUES ({', '.join('?' * len(_STORED))})",
                ((action, now, relative[row[0]], *row) for row in rows),
            )
    return action


def remove_action(folder: PathLike, action: int) -> None:
    """Undo one action; earlier decisions about the same sounds stand again."""
    with _connect(folder) as store, store:
        store.execute("DELETE FROM decisions WHERE action = ?", (action,))


def read_decisions(folder: PathLike) -> pd.DataFrame:
    """The decision that stands for each reviewed sound, if any: `action`, `decided_at`, DECISION_ and CONTEXT_COLUMNS."""
    latest = _read_history(folder).drop_duplicates(["file", *SEEN_COLUMNS], keep="last")
    return latest[latest["verdict"] != "cleared"].reset_index(drop=True)


def match_decisions(table: pd.DataFrame, decisions: pd.DataFrame) -> Ints:
    """For each row of a table with absolute `file` and BOX_COLUMNS, the position of its decision, or −1.

    Another model draws other boxes, so a decision goes to the one row that fits it best, among those that share
    at least half of their joint time with it and half of the narrower band.
    """
    matched = np.full(len(table), -1)
    if table.empty or decisions.empty:
        return matched
    files = pd.Index(decisions["file"].unique())
    which, names = pd.factorize(table["file"])
    codes = files.get_indexer(pd.Index([os.path.realpath(name) for name in names.tolist()]))[which]
    rows = np.flatnonzero(codes >= 0)
    boxes = table[BOX_COLUMNS].to_numpy(np.float64)
    # Complex numbers sort by their real part first: by recording, then by time.
    places = codes[rows] + 1j * boxes[rows, 0]
    order = np.argsort(places, kind="stable")
    rows, places = rows[order], places[order]

    owner = np.tile(np.arange(len(decisions)), 2)
    wanted = np.vstack([decisions[columns].to_numpy(np.float64) for columns in (SEEN_COLUMNS, BOX_COLUMNS)])
    place = files.get_indexer(pd.Index(decisions["file"]))[owner] + 1j * wanted[:, 0]
    reach = 1j * (wanted[:, 1] - wanted[:, 0] + 1e-3)
    first = np.searchsorted(places, place - reach)
    counts = np.searchsorted(places, place + reach) - first
    pair = np.repeat(np.arange(len(wanted)), counts)
    row = rows[ragged_ranges(first, counts)]

    # A box without a band covers every frequency, and an instant gets a little width.
    whole_band, padding = np.array([0, 0, 0, 1e6]), np.array([0, 1e-3, 0, 1])
    a, b = (np.where(np.isnan(side), whole_band, side) + padding for side in (boxes[row], wanted[pair]))
    shared = np.minimum(a[:, 1::2], b[:, 1::2]) - np.maximum(a[:, ::2], b[:, ::2])
    fit = shared / (np.maximum(a[:, 1::2], b[:, 1::2]) - np.minimum(a[:, ::2], b[:, ::2]))
    close = (fit[:, 0] >= 0.5) & (shared[:, 1] >= 0.5 * np.minimum(a[:, 3] - a[:, 2], b[:, 3] - b[:, 2]))
    pairs = pd.DataFrame({"row": row, "decision": owner[pair], "fit": fit.prod(axis=1)})[close]
    best = pairs.sort_values(["fit", "decision"], kind="stable").drop_duplicates("decision", keep="last")
    best = best.drop_duplicates("row", keep="last")
    matched[best["row"]] = best["decision"]
    return matched


def reviewed_examples(folder: PathLike, manifest: pd.DataFrame | None = None) -> pd.DataFrame:
    """EVENT_COLUMNS to train on: each reviewed sound under the reviewer's label, rejections as `noise`.

    A survey's unreviewed detections are guesses and are left out, so its rows have `spot_check` set: their recordings
    are never fully annotated. The rows of `manifest`, such as a cluster folder's own labels, are kept with their other
    columns, and corrected where they were reviewed.
    """
    decisions = read_decisions(folder)
    if manifest is None:
        examples = decisions[EVENT_COLUMNS].sort_values(["file", "start_s"], kind="stable")
        return examples.reset_index(drop=True).assign(spot_check=True)
    matched = match_decisions(manifest, decisions)
    corrected = manifest.reset_index(drop=True)
    for column in [*BOX_COLUMNS, "label"]:
        corrected.loc[matched >= 0, column] = decisions[column].to_numpy()[matched[matched >= 0]]
    added = decisions.drop(index=matched[matched >= 0].tolist())[EVENT_COLUMNS]
    of_recording = corrected.drop_duplicates("file").filter(["file", "group", "fold"])
    return pd.concat([corrected, added.merge(of_recording, on="file", how="left")], ignore_index=True)


def _read_history(folder: PathLike) -> pd.DataFrame:
    rows = []
    if has_decisions(folder):
        with _connect(folder) as store:
            if not _is_blank(store):
                rows = store.execute("SELECT * FROM decisions ORDER BY rowid").fetchall()
    rows = [row + ("",) * (len(_STORED) - len(row)) for row in rows]
    table = pd.DataFrame(rows, columns=_STORED).astype(dict.fromkeys(_STORED, str) | dict.fromkeys(_NUMBERS, float))
    paths = list(zip(table.pop("relative_file").tolist(), table["file"].tolist(), strict=True))
    found = {pair: _locate(Path(folder), *pair) for pair in set(paths)}
    return table.assign(file=pd.array([found[pair] for pair in paths], dtype=str), action=table["action"].astype(int))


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


def _is_blank(store: sqlite3.Connection) -> bool:
    return store.execute("SELECT 1 FROM sqlite_master").fetchone() is None


def _relative(file: str, folder: Path) -> str:
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        return Path(os.path.relpath(file, folder)).as_posix()
    return file


def _locate(folder: Path, relative: str, absolute: str) -> str:
    """The folder may have moved with its recordings, or without them."""
    beside = (folder.resolve() / relative).resolve()
    return str(beside) if beside.exists() else os.path.realpath(absolute)
