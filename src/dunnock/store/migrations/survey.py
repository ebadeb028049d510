"""Migrating surveys of formats 1 and 2, whose results were read from the CSV tables."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.backbones import get_backbone
from dunnock.errors import LabelError
from dunnock.files import ABOUT, DETECTIONS, FILES, JOURNAL
from dunnock.labels.events import UNKNOWN
from dunnock.labels.paths import map_distinct
from dunnock.labels.sheets.text import unguard_formulas
from dunnock.store import journal, layout, results
from dunnock.store.database import connect
from dunnock.store.journal import Journal, absolute, printable
from dunnock.store.migrations.descriptions import migrate_descriptions

_TO_FORMAT_2 = (
    *(f"ALTER TABLE files ADD {name} TEXT DEFAULT ''" for name in ("stamp", "sound", "unheard", "limits", "remark")),
    *(f"ALTER TABLE files ADD {name} INTEGER DEFAULT 0" for name in ("damaged", "rate", "is_new")),
    *(f"ALTER TABLE parts ADD {name}" for name in ("rate DEFAULT 0", "digests", "silences", "is_described")),
    next(statement for statement in journal.SCHEMA if "TABLE staged" in statement),
)
_TO_FORMAT_3 = (
    "ALTER TABLE files ADD former_sounds TEXT DEFAULT ''",
    "UPDATE files SET latitude = NULL, longitude = NULL WHERE latitude = 0 AND longitude = 0",
    # Without its stamp, a file has its time and position read again, as more kinds of header are now known.
    "UPDATE files SET stamp = ''",
    *journal.RESULTS_SCHEMA,
    f"PRAGMA user_version = {journal.FORMAT_VERSION}",
)
_FORMAT_1_COLUMNS = results.FILE_COLUMNS[:9]
_DETECTION_COLUMNS = ["file", *BOX_COLUMNS, "label", "probability"]
_NUMBERS = {"ruled_out", *BOX_COLUMNS, "probability", "duration_s", "effort_s", "latitude", "longitude"}


def migrate_survey(folder: Path) -> None:
    about = _read_about(folder)
    if about.get("format_version", 0) >= 3:
        raise LabelError(
            f"{folder} has lost {JOURNAL}, which holds its results; the tables are only exports. Put it back from a "
            "backup, or analyse the recordings into a new folder and copy decisions.sqlite there"
        )
    with connect(folder / JOURNAL) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        version = journal.journal_format(connection, folder / JOURNAL)
        if version == journal.FORMAT_VERSION:  # Another process was quicker.
            return
        for statement in {0: journal.SCHEMA, 1: (*_TO_FORMAT_2, *_TO_FORMAT_3), 2: _TO_FORMAT_3}[version]:
            connection.execute(statement)
        opened = Journal(folder, connection)
        _remember_settings(opened, about)
        opened.mark_tables_stale()
        if (folder / DETECTIONS).is_file() and (folder / FILES).is_file():
            _store_tables(connection, folder, about)
        migrate_descriptions(opened)
        connection.commit()


def _read_about(folder: Path) -> dict[str, Any]:
    path = folder / ABOUT
    try:
        about = dict(json.loads(path.read_bytes())) if path.is_file() else {}
        is_newer = about.get("format_version", 0) > layout.FORMAT_VERSION
    except (ValueError, TypeError) as error:
        raise LabelError(f"{path} is damaged: {error}") from None
    if is_newer:
        raise LabelError(f"{path} was written by a newer Dunnock; upgrade Dunnock to read it")
    if about.get("recipe") == "birdnet":  # Format 1 did not store it, and had no other recipe with one.
        about.setdefault("notice", get_backbone("birdnet").licence)
    return about


def _remember_settings(opened: Journal, about: dict[str, Any]) -> None:
    """Recover a format 1 survey's settings from the options that its tables were written with."""
    if opened.get("settings") or not opened.has_predictions():
        return
    deployments = []
    if state := opened.get("tables"):
        about, _, deployments = json.loads(state)
    with suppress(KeyError):
        options = {name: about[name] for name in ("keep_unknown", "timezone")}
        opened.set("settings", options | {"threshold": about["thresholds"], "deployments": deployments})


def _store_tables(connection: sqlite3.Connection, folder: Path, about: dict[str, Any]) -> None:
    optional = [*results.FILE_COLUMNS[9:], "ruled_out"]
    files = pd.concat(_read_table(folder, FILES, _FORMAT_1_COLUMNS, optional), ignore_index=True)
    if "sound" not in files:
        files = files.assign(effort_s=files["duration_s"], unheard_s="", sound="")
    about["classes"] = classes = list(about.get("classes", about.get("thresholds", ())))
    numbers, searches = _searches(files, about, classes)
    results.write_recordings(connection, folder, files.assign(clock_zone="", search=numbers, other_sounds=""))

    labels, keys = dict.fromkeys([*classes, UNKNOWN]), results.recording_keys(files)
    batches = []
    for batch in _read_table(folder, DETECTIONS, _DETECTION_COLUMNS):
        labels |= dict.fromkeys(batch["label"].unique())
        rows = pd.Index(files["file"]).get_indexer(pd.Index(batch["file"]))
        batch = batch.assign(row=rows, unexpected=False, label=batch["label"].astype("category")).drop(columns="file")
        batch["class"] = pd.Index(list(labels)).get_indexer(pd.Index(batch["label"]))
        batches.append(batch[rows >= 0])
    # A spreadsheet may have sorted the rows.
    whole = pd.concat([batch for batch in batches if len(batch)] or batches[:1]).sort_values("row", kind="stable")
    for first in range(0, len(whole), layout.BATCH_ROWS):
        results.write_detections(connection, whole[first : first + layout.BATCH_ROWS], keys)
    results.finish_results(connection, about, list(labels), searches)


def _searches(
    files: pd.DataFrame, about: dict[str, Any], classes: list[str]
) -> tuple[np.ndarray, list[results.Search]]:
    """Rebuild the searches, and each file's number among them, from survey.json's lists and the files' messages."""
    lists: list[list[str]] = [[], *about.get("ruled_out", ())]
    ruled_out = files.get("ruled_out", pd.Series(0, files.index)).fillna(0).astype(int).clip(upper=len(lists) - 1)
    too_high = files["message"].str.extract(r"too low to hear ([^;]*)", expand=False).fillna("")
    numbers, causes = pd.factorize(pd.Series(list(zip(ruled_out, too_high, strict=True)), dtype=object))
    searches = []
    for number, sentence in causes:
        possible = [place for place, label in enumerate(classes) if label not in lists[number]] if number else None
        named, rest = [], f", {sentence}, "
        for label in sorted(classes, key=len, reverse=True):  # `Wren, alarm` before `Wren`
            if f", {label}, " in rest:
                named.append(classes.index(label))
                rest = rest.replace(f", {label}, ", ", ", 1)
        searches.append(results.Search(possible, sorted(named)))
    return numbers, searches


def _read_table(folder: Path, name: str, required: list[str], optional: Sequence[str] = ()) -> Iterator[pd.DataFrame]:
    path, columns, home = folder / name, [*required, *optional], printable(str(folder))
    try:
        with pd.read_csv(
            path,
            usecols=lambda column: column in columns,
            dtype={column: float if column in _NUMBERS else str for column in columns},
            keep_default_na=False,
            na_values={column: [""] for column in columns if column in _NUMBERS},
            chunksize=layout.BATCH_ROWS,
        ) as batches:
            for batch in batches:
                if missing := [column for column in required if column not in batch]:
                    raise ValueError(f"it has no column {missing[0]}")
                texts = {each: unguard_formulas(batch[each]) for each in batch.columns if each not in _NUMBERS}
                batch = batch.assign(**texts)
                if "time" in batch:
                    pd.to_datetime(batch["time"], format="ISO8601", utc=True)
                yield batch.assign(file=map_distinct(batch["file"], lambda file: absolute(home, file)))
    except ValueError as error:
        raise LabelError(f"{path} is not as `dunnock analyze` wrote it (saved by a spreadsheet?): {error}") from None
