"""An event table in the formats that other tools open."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.errors import LabelError, UsageError
from dunnock.files import PathLike, atomic_write, check_writable
from dunnock.labels.events import EVENT_COLUMNS, UNKNOWN
from dunnock.labels.extents import read_extents
from dunnock.labels.formats import FORMATS, SUFFIXES, Format
from dunnock.labels.paths import map_distinct, shared_length
from dunnock.labels.sheets.text import as_text


def write_labels(
    table: pd.DataFrame, path: PathLike, *, format: str = "csv", lengths_s: Mapping[str, float] | None = None
) -> None:
    """Write atomically, replacing `path`. Audacity and TextGrid hold one recording; see `write_label_files`.

    `lengths_s` gives the lengths of this table's recordings where they are known, which saves decoding them.
    """
    chosen, lengths_s = _writable(format), lengths_s or {}
    if chosen.one_recording and (count := table["file"].nunique()) > 1:
        raise UsageError(f"{format} holds one recording, but these labels are of {count}; write them to a folder")
    with atomic_write(path) as scratch:
        chosen.module.write(table if chosen.is_manifest else _timed(table, format, lengths_s), scratch, lengths_s)


def write_label_files(table: pd.DataFrame, folder: PathLike, *, format: str, overwrite: bool = False) -> list[Path]:
    """Write one file for each recording, in subfolders that mirror the recordings' own."""
    _writable(format)
    files = map_distinct(table["file"], os.path.abspath)
    rows = {str(file): events for file, events in table.assign(file=files).groupby("file", sort=False)}
    paths = {file: Path(folder, name) for file, name in label_file_names(rows, format=format).items()}
    for path in paths.values():
        check_writable(path, overwrite=overwrite)
    for file, path in paths.items():
        write_labels(rows[file], path, format=format)
    return list(paths.values())


def label_file_names(recordings: Iterable[PathLike], *, format: str) -> dict[str, Path]:
    """Map each recording's absolute path to a label file's relative path, unique even if letter case is ignored."""
    files = sorted({os.path.abspath(file) for file in recordings})  # noqa: PTH100
    parts = [[part.strip("/\\:") for part in Path(file).parts] for file in files]
    shared = shared_length(each[:-1] for each in parts)
    mirrored = [Path(*each[shared:-1], each[-1] or "_") for each in parts]
    stems = Counter(str(path.parent / path.stem).casefold() for path in mirrored)
    names, taken = {}, Counter[str]()
    for file, path in zip(files, mirrored, strict=True):
        without_suffix = str(path.parent / path.stem)
        name = first = without_suffix if stems[without_suffix.casefold()] == 1 else str(path)
        while taken[name.casefold()]:
            taken[first.casefold()] += 1
            name = f"{first}.copy{taken[first.casefold()]}"
        taken[name.casefold()] += 1
        names[file] = Path(name + SUFFIXES[format])
    return names


def _writable(format: str) -> Format:
    if format not in SUFFIXES:
        raise UsageError(f"unknown format {format!r}; choose from {', '.join(SUFFIXES)}")
    return FORMATS[format]


def _timed(table: pd.DataFrame, format: str, lengths_s: Mapping[str, float]) -> pd.DataFrame:
    """Add any missing EVENT_COLUMNS, and turn each label of a whole file into an event from its start to its end."""
    table = table.assign(**{name: np.nan for name in EVENT_COLUMNS if name not in table}).reset_index(drop=True)
    table = table.astype(dict.fromkeys(BOX_COLUMNS, float)).assign(label=as_text(table["label"]).replace("", UNKNOWN))
    if (whole := table["start_s"].isna()).any():
        ends_s = table["file"][whole].map(read_extents(table[whole], lengths_s)["length_s"])
        if len(absent := table["file"][whole][ends_s.isna()]):
            raise LabelError(
                f"{absent.iloc[0]}: labelled as a whole, and {format} needs its length, but it is unreadable"
            )
        table.loc[whole, "start_s"], table.loc[whole, "end_s"] = 0.0, ends_s
    return table
