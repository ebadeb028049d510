"""Training and test data, from whatever form it comes in, as one checked table."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from dunnock.arguments import as_list
from dunnock.audio.finder import is_audio
from dunnock.errors import LabelError, UsageError
from dunnock.files import PathLike
from dunnock.labels.columns import checked_events, tidy_label
from dunnock.labels.events import EVENT_COLUMNS
from dunnock.labels.examples.arrays import holds_arrays
from dunnock.labels.examples.folders import Review, folder_examples, recording_examples
from dunnock.labels.examples.remarks import report_examples
from dunnock.labels.formats import manifest
from dunnock.labels.pairing import AudioIndex
from dunnock.labels.paths import map_distinct
from dunnock.labels.reading import file_examples
from dunnock.labels.sheets.text import as_text

Data: TypeAlias = PathLike | pd.DataFrame | Iterable[PathLike | pd.DataFrame]


def gather_labels(data: Data, *, label_column: str | None, needs_audio: bool, review: Review) -> pd.DataFrame:
    """Read examples into one table: EVENT_COLUMNS, `group` (else the file), `origin` for errors, and any others.

    A row without times labels its whole file. An annotated recording with no events is one `unknown` row from 0 s
    to 0 s. An event that several sources give counts once. `file` is resolved, and must exist if `needs_audio`.

    Where a source states them, `channel` counts from 1 and is NaN for the other rows, and `not_label` is the class
    that a row labelled `other` is not, and is "" for the other rows.
    """
    tables = [table for table in _tables(as_list(data), label_column, review) if len(table)]
    if not tables:
        raise LabelError("the data holds no labelled recordings")
    table = pd.concat(tables, ignore_index=True)
    table["file"] = map_distinct(table["file"], _resolved)
    if needs_audio:
        _check_present(table)
    if "not_label" in table:
        table["not_label"] = as_text(table["not_label"])
    if len(tables) > 1:
        table = _without_repeats(table, [len(each) for each in tables])
    groups = map_distinct(as_text(table["group"]), tidy_label) if "group" in table else table["file"]
    named = groups.mask(groups == "")
    table["group"] = named.fillna(named.groupby(table["file"]).transform("first")).fillna(table["file"])
    if needs_audio:
        report_examples(table)
    return table


def _tables(
    items: Sequence[PathLike | pd.DataFrame], label_column: str | None, review: Review
) -> Iterator[pd.DataFrame]:
    recordings, audio_in = [], cache(AudioIndex)  # Each folder is listed once, however many of its files are named.
    for item in items:
        if holds_arrays(item):
            raise UsageError("only `train` and `evaluate` take a table with arrays in `file`; give paths there")
        if isinstance(item, pd.DataFrame):
            events = checked_events(manifest.events(item, "the table", label_column), "table row")
            yield events if "origin" in events else events.assign(origin=[f"table row {at}" for at in events.index])
        elif not isinstance(item, str | os.PathLike):
            raise UsageError(f"expected paths or DataFrames as data; got {type(item).__name__}")
        elif not (path := Path(item)).exists():
            raise UsageError(f"{path}: no such file or folder")
        elif path.is_dir():
            yield from folder_examples(path, label_column, review)
        elif is_audio(path):
            recordings.append(path)
        else:
            yield file_examples(path, label_column, audio_in(path.parent))
    yield from recording_examples(recordings, label_column)


def _without_repeats(table: pd.DataFrame, sizes: list[int]) -> pd.DataFrame:
    """Keep each event only from the first source that gives it. The sources follow each other, with these `sizes`."""
    source = pd.Series(range(len(sizes))).repeat(sizes).reset_index(drop=True)
    event = table.filter([*EVENT_COLUMNS, "channel", "not_label"]).fillna({"channel": 1})
    first = source.groupby([column for _, column in event.items()], dropna=False).transform("min")
    return table[source == first].reset_index(drop=True)


def _resolved(file: str) -> str:
    """Find a file's real path, under either Unicode form of its accents, since systems differ in which they use."""
    spellings = (file, unicodedata.normalize("NFC", file), unicodedata.normalize("NFD", file))
    return next((os.path.realpath(each) for each in spellings if os.path.isfile(each)), file)  # noqa: PTH113


def _check_present(table: pd.DataFrame) -> None:
    firsts = table.drop_duplicates("file")
    absent = firsts[[not os.path.isfile(file) for file in firsts["file"]]]  # noqa: PTH113
    if len(absent):
        more = f" (nor are {len(absent) - 1} more)" if len(absent) > 1 else ""
        raise LabelError(f"{absent['origin'].iloc[0]}: the recording {absent['file'].iloc[0]} is not there{more}")
