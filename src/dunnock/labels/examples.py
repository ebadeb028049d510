"""Training and test data, from whatever form it comes in, as one checked table."""

import logging
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from dunnock.arguments import as_list
from dunnock.audio.finder import is_audio
from dunnock.errors import LabelError, UsageError
from dunnock.files import PathLike
from dunnock.labels.columns import as_text, checked_events
from dunnock.labels.events import EVENT_COLUMNS, is_negative, is_unknown
from dunnock.labels.folders import file_examples, folder_examples, recording_examples
from dunnock.labels.formats import manifest
from dunnock.labels.paths import AudioIndex, map_distinct

log = logging.getLogger(__name__)

Data: TypeAlias = PathLike | pd.DataFrame | Iterable[PathLike | pd.DataFrame]
_CLASSES_LISTED = 60


def gather_examples(data: Data, *, label_column: str | None = None) -> pd.DataFrame:
    """EVENT_COLUMNS with `file` resolved, `group` (else the file), `origin` for errors, and any other columns.

    A row without times labels its whole file. An annotated recording with no events is one `unknown` row from 0 s
    to 0 s. An event that several sources give counts once.
    """
    tables = [table for table in _tables(as_list(data), label_column) if len(table)]
    if not tables:
        raise LabelError("the data holds no labelled recordings")
    table = pd.concat(tables, ignore_index=True)
    table["file"] = map_distinct(table["file"], _resolved)
    _check_present(table)
    if len(tables) > 1:
        source = pd.Series(range(len(tables))).repeat([len(each) for each in tables]).reset_index(drop=True)
        first = source.groupby([table[name] for name in EVENT_COLUMNS], dropna=False).transform("min")
        table = table[source == first].reset_index(drop=True)
    groups = as_text(table["group"]) if "group" in table else table["file"]
    named = groups.mask(groups == "")
    table["group"] = named.fillna(named.groupby(table["file"]).transform("first")).fillna(table["file"])
    _report(table)
    return table


def _tables(items: Sequence[PathLike | pd.DataFrame], label_column: str | None) -> Iterator[pd.DataFrame]:
    recordings = []
    for item in items:
        if isinstance(item, pd.DataFrame):
            events = checked_events(manifest.events(item, "the table", label_column), "table row")
            yield events if "origin" in events else events.assign(origin=[f"table row {at}" for at in events.index])
        elif not isinstance(item, str | os.PathLike):
            raise UsageError(f"expected paths or DataFrames as data; got {type(item).__name__}")
        elif not (path := Path(item)).exists():
            raise UsageError(f"{path}: no such file or folder")
        elif path.is_dir():
            yield from folder_examples(path, label_column)
        elif is_audio(path):
            recordings.append(path)
        else:
            yield file_examples(path, label_column, AudioIndex(path.parent))
    yield from recording_examples(recordings, label_column)


def _resolved(file: str) -> str:
    """A table typed on one system and files named on another may spell an accent differently."""
    spellings = (file, unicodedata.normalize("NFC", file), unicodedata.normalize("NFD", file))
    return next((os.path.realpath(each) for each in spellings if os.path.isfile(each)), file)  # noqa: PTH113


def _check_present(table: pd.DataFrame) -> None:
    firsts = table.drop_duplicates("file")
    absent = firsts[[not os.path.isfile(file) for file in firsts["file"]]]  # noqa: PTH113
    if len(absent):
        more = f" (nor are {len(absent) - 1} more)" if len(absent) > 1 else ""
        raise LabelError(f"{absent['origin'].iloc[0]}: the recording {absent['file'].iloc[0]} is not there{more}")


def _report(table: pd.DataFrame) -> None:
    events = table[~(is_unknown(table["label"]) & (table["end_s"] == 0))]
    counts = events.groupby("label")["file"].agg(["size", "nunique"])
    labels = counts.index.to_series()
    notes = is_negative(labels).map({True: ", negative", False: ""}).mask(is_unknown(labels), ", not a class")
    log.info(
        "Found %d example(s) with %d label(s) in %d recording(s)", len(events), len(counts), table["file"].nunique()
    )
    for label, size, files in counts.head(_CLASSES_LISTED).itertuples():
        log.info("  %s: %d in %d recording(s)%s", label, size, files, notes[label])
    if len(counts) > _CLASSES_LISTED:
        log.info("  and %d more labels", len(counts) - _CLASSES_LISTED)
    spellings = defaultdict(list)
    for label in labels[notes == ""]:
        spellings[label.casefold()].append(repr(label))
    if alike := [" and ".join(each) for each in spellings.values() if len(each) > 1]:
        log.warning("these labels differ only in case, and count as different classes: %s", "; ".join(alike))
