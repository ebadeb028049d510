"""Migrating decisions of formats 1 and 2, in which the last row about a box was the one that counted."""

import hashlib
from collections import Counter
from pathlib import Path
from typing import Any

from dunnock.arrays import BOX_COLUMNS
from dunnock.audio.identity import Identity
from dunnock.files import DECISIONS
from dunnock.store.database import connect
from dunnock.store.decisions import SEEN_COLUMNS
from dunnock.store.decisions.file import FORMAT_VERSION, SCHEMA, insert_rows
from dunnock.store.decisions.recordings import ReviewedFile, locate, survey_files

_ADDED_IN_FORMAT_2 = {"chosen_by": "", "follows": "", "sound": "", "size": -1, "mtime_ns": 0, "fingerprint": None}


def migrate_decisions(folder: Path) -> None:
    survey = survey_files(folder)
    with connect(folder / DECISIONS) as store, store:
        store.execute("BEGIN IMMEDIATE")
        if store.execute("PRAGMA user_version").fetchone()[0] == FORMAT_VERSION:  # Another process was quicker.
            return
        cursor = store.execute("SELECT * FROM decisions ORDER BY rowid")
        names = [column[0] for column in cursor.description]
        rows: list[dict[str, Any]] = [_ADDED_IN_FORMAT_2 | dict(zip(names, row, strict=True)) for row in cursor]
        files = [
            ReviewedFile(row["relative_file"], row["file"], Identity(*(row[name] for name in Identity._fields)))
            for row in rows
        ]
        places = {file: locate(file, folder, survey) or repr(file) for file in set(files)}
        _add_columns(rows, [places[file] for file in files])
        for statement in ("DROP TABLE decisions", *SCHEMA):
            store.execute(statement)
        if rows:
            insert_rows(store, list(rows[0]), (list(row.values()) for row in rows))


def _add_columns(rows: list[dict[str, Any]], places: list[str]) -> None:
    """Give each row its new columns. Its `uid` is a hash of the row, so that copies of one review still merge."""
    sizes, repeats = Counter(row["action"] for row in rows), Counter[str]()
    latest: dict[tuple[Any, ...], dict[str, Any]] = {}
    songs: dict[int, int] = {}
    for row, place in zip(rows, places, strict=True):
        said = repr([row[name] for name in ("decided_at", "file", *SEEN_COLUMNS, *BOX_COLUMNS, "label", "proposed")])
        repeats[said] += 1
        uid = hashlib.blake2b(f"{said} {repeats[said]}".encode(), digest_size=16).hexdigest()
        is_window = row["seen_low_hz"] is None and row["probability"] is not None
        sound = place, *(row[name] for name in SEEN_COLUMNS), row["proposed"] if is_window else ""
        before, action = latest.get(sound, {"uid": "", "song": 0}), row.pop("action")
        # The syllables of one action were one card, unless a single syllable was picked from it.
        is_card = sizes[action] > 1 or row["chosen_by"] == "teaching"
        song = before["song"] or (songs.setdefault(action, int(uid[:15], 16)) if is_card else 0)
        row |= {"uid": uid, "replaces": before["uid"], "reviewer": "", "note": "", "detection": 0, "song": song}
        latest[sound] = row
