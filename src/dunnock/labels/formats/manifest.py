"""Dunnock's own table: `file` and `label`, with times, frequencies, `channel`, `group` and `fold` if they are known."""

import os
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.errors import LabelError
from dunnock.labels.columns import LABEL_KEYS, choose_labels
from dunnock.labels.formats.manifest_boxes import with_boxes
from dunnock.labels.paths import from_table, map_distinct
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.labels.sheets.tables import Header, Sheet, rename_known
from dunnock.labels.sheets.text import TEXT, as_text

_KNOWN = ["file", "label", "not_label", "group", "fold", "channel", "probability", "sample_rate", *BOX_COLUMNS]
_FILE = ["filename", "file_name", "filepath", "file_path", "path", "audio_file", "audio_path", "sound_file"]
_ALIASES = dict.fromkeys([*_FILE, "sound_files"], "file")
_SIDES = {"l": "1", "left": "1", "r": "2", "right": "2"}


def _header(sheet: Sheet) -> Header | None:
    # `label` is a surer sign than `file` alone, which a title row such as `File,field notes` has too.
    headers = chain(sheet.headers(["file", "label"], _ALIASES), sheet.headers(["file"], _ALIASES))
    return next((header for header in headers if len(header.keys) > 1), None)


def sniff(sheet: Sheet) -> bool:
    return _header(sheet) is not None


def read(sheet: Sheet, label_column: str | None) -> pd.DataFrame:
    header = _header(sheet)
    assert header is not None
    return events(sheet.rows(header), sheet.path, label_column, header.delimiter)


def events(table: pd.DataFrame, source: Path | str, label_column: str | None, delimiter: str = ",") -> pd.DataFrame:
    """Make events from a table of text or of typed columns. If `source` is a path, `file` is relative to its folder."""
    table = rename_known(table, _KNOWN, source, _ALIASES)
    if "file" not in table:
        raise LabelError(f"{source}: there is no column `file`; it has {', '.join(map(str, table.columns))}")
    if table["file"].dtype != TEXT:
        table["file"] = map_distinct(table["file"], lambda file: os.fspath(file) if isinstance(file, Path) else file)
    files = table["file"].fillna("")
    table["file"] = from_table(files, source.parent) if isinstance(source, Path) else files
    if "fold" in table and as_text(table["fold"]).str.fullmatch(r"[0-9]{1,9}(?:\.0)?").all():
        table["fold"] = as_text(table["fold"]).astype(float).astype(int)
    if "channel" in table:
        table["channel"] = as_text(table["channel"]).str.lower().replace(_SIDES)
    table = choose_labels(table, source, label_column, [("label",), *LABEL_KEYS])
    return with_boxes(table, source, delimiter, other_numbers=["channel", "probability"])


def write(table: pd.DataFrame, path: Path, lengths_s: Mapping[str, float]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(table, file, relative_to=path.parent)
