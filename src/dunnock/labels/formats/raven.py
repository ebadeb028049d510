"""Raven selection tables, of one recording or of several in a row."""

import csv
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.errors import LabelError
from dunnock.labels.columns import choose_labels
from dunnock.labels.formats import birdnet
from dunnock.labels.paths import for_table, map_distinct
from dunnock.labels.sheets.csv_out import tidied
from dunnock.labels.sheets.numbers import parse_numbers
from dunnock.labels.sheets.tables import column_key, rename_known
from dunnock.labels.sheets.text import one_line

_BOX = {"begin_time_s": "start_s", "end_time_s": "end_s", "low_freq_hz": "low_hz", "high_freq_hz": "high_hz"}
NUMERIC = [*_BOX, "file_offset_s"]
_LAYOUT = ["selection", "view", "channel", "begin_file", "begin_path", "file_offset_s"]
_ALIASES = {"low_frequency_hz": "low_freq_hz", "high_frequency_hz": "high_freq_hz"}


def recognises(keys: set[str]) -> bool:
    return {"begin_time_s", "end_time_s"} <= keys


def events(table: pd.DataFrame, path: Path, label_column: str | None, delimiter: str) -> pd.DataFrame:
    """`file` is as the table gives it, or "" where only the table's own name tells."""
    table = rename_known(table, [*_BOX, *_LAYOUT, "file", "group", "fold"], path, _ALIASES)
    table = parse_numbers(table, NUMERIC, path, delimiter=delimiter)
    table = table.drop(columns=list(_BOX.values()), errors="ignore").rename(columns=_BOX)
    file = table.get("file", "")
    for name in ("begin_file", "begin_path"):
        if name in table:
            file = table[name].where(table[name] != "", file) if (table[name] == "").any() else table[name]
    table = _one_row_each(table.assign(file=file))
    if "file_offset_s" in table:
        # The offset has fewer decimals than the begin time, which is the better figure in the first recording.
        shift = (table["start_s"] - table["file_offset_s"]).where(lambda shift: shift.abs() > 1e-3, 0)
        table = table.assign(start_s=(table["start_s"] - shift).round(9), end_s=(table["end_s"] - shift).round(9))
    elif table["file"].nunique() > 1 and {"begin_file", "begin_path"} & set(table.columns):
        raise LabelError(f"{path}: its times run on across recordings; add Raven's measurement File Offset (s)")
    table = table.drop(columns=[name for name in _LAYOUT if name != column_key(label_column)], errors="ignore")
    if {"common_name", "confidence"} <= set(map(column_key, table.columns)):
        return birdnet.named(table, path, label_column, delimiter)
    return choose_labels(table, path, label_column)


def _one_row_each(table: pd.DataFrame) -> pd.DataFrame:
    """Raven lists a selection once for each view of it."""
    if "view" not in table or table.empty or (table["view"] == table["view"].iloc[0]).all():
        return table
    waveform = table["view"].str.lower().str.startswith("waveform").to_numpy()
    same = [name for name in ("selection", "file", "start_s", "end_s") if name in table]
    if "selection" not in table:
        same += [name for name in ("low_hz", "high_hz") if name in table]
    return table.iloc[np.argsort(waveform, kind="stable")].drop_duplicates(same).sort_index()


def write(table: pd.DataFrame, scratch: Path, lengths_s: Mapping[str, float], nyquist_hz: Mapping[str, float]) -> None:
    """Begin times run on from one recording to the next, as Raven expects of a sequence of files."""
    lengths = pd.Series(lengths_s, dtype=float)
    before_s = table["file"].map(lengths.cumsum() - lengths).astype(float)
    paths = for_table(table["file"], None)
    columns = {
        "Selection": np.arange(1, len(table) + 1),
        "View": "Spectrogram 1",
        "Channel": 1,
        "Begin Time (s)": table["start_s"] + before_s,
        "End Time (s)": table["end_s"] + before_s,
        "Low Freq (Hz)": table["low_hz"].fillna(0.0),
        "High Freq (Hz)": table["high_hz"].fillna(table["file"].map(nyquist_hz).astype(float).clip(table["low_hz"])),
        "Begin Path": one_line(paths),
        "Begin File": one_line(map_distinct(paths, lambda path: path.rpartition("/")[2])),
        "File Offset (s)": table["start_s"],
        "Annotation": one_line(table["label"]),
    }
    if "probability" in table:
        columns["Confidence"] = table["probability"]
    selections = tidied(pd.DataFrame(columns))
    # Raven shows quotation marks as they are, so only a label that would be taken for a quoted cell is quoted.
    labels = selections["Annotation"]
    selections["Annotation"] = labels.mask(labels.str.startswith('"'), '"' + labels.str.replace('"', '""') + '"')
    selections.to_csv(scratch, sep="\t", index=False, lineterminator="\n", quoting=csv.QUOTE_NONE, quotechar="\0")
