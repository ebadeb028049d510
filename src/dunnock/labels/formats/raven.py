"""Raven selection tables, of one recording or of several in a row."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from dunnock.errors import LabelError
from dunnock.labels.columns import choose_labels
from dunnock.labels.extents import read_extents
from dunnock.labels.formats import birdnet
from dunnock.labels.paths import for_table, map_distinct
from dunnock.labels.sheets.csv_out import tidied
from dunnock.labels.sheets.tables import Sheet, column_key
from dunnock.labels.sheets.text import one_line

_BOX = {"begin_time_s": "start_s", "end_time_s": "end_s", "low_freq_hz": "low_hz", "high_freq_hz": "high_hz"}
_REQUIRED = ["begin_time_s", "end_time_s"]
_LAYOUT = ["selection", "view", "begin_file", "begin_path", "file_offset_s", "channels_mixed"]
_ALIASES = {"low_frequency_hz": "low_freq_hz", "high_frequency_hz": "high_freq_hz"}
# Raven needs an upper bound even where the audio is not at hand.
_USUAL_RATE = 48_000


def sniff(sheet: Sheet) -> bool:
    return sheet.has_columns(_REQUIRED)


def read(sheet: Sheet, label_column: str | None) -> pd.DataFrame:
    by_birdnet = sheet.has_columns([*_REQUIRED, "common_name", "confidence"], birdnet.SCORE_ALIASES)
    numeric = [*_BOX, "file_offset_s", "channel", *(["confidence"] if by_birdnet else [])]
    aliases = _ALIASES | birdnet.SCORE_ALIASES if by_birdnet else _ALIASES
    table = sheet.table(_REQUIRED, numeric=numeric, optional=[*_LAYOUT, "file", "group", "fold"], aliases=aliases)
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
        raise LabelError(f"{sheet.path}: its times run on across recordings; add Raven's measurement File Offset (s)")
    if "channels_mixed" in table and "channel" in table:
        table["channel"] = table["channel"].where(table["channels_mixed"] != "yes")
    table = table.drop(columns=[name for name in _LAYOUT if name != column_key(label_column)], errors="ignore")
    if by_birdnet:
        # BirdNET mixes the channels, and always writes 1.
        is_filler = "channel" in table and (table["channel"] == 1).all()
        return birdnet.named(table.drop(columns="channel") if is_filler else table, sheet.path, label_column)
    return choose_labels(table, sheet.path, label_column)


def _one_row_each(table: pd.DataFrame) -> pd.DataFrame:
    """Keep one row for each selection. Raven lists a selection once for each view of it."""
    if "view" not in table or table.empty or (table["view"] == table["view"].iloc[0]).all():
        return table
    waveform = table["view"].str.lower().str.startswith("waveform").to_numpy()
    same = [name for name in ("selection", "channel", "file", "start_s", "end_s") if name in table]
    if "selection" not in table:
        same += [name for name in ("low_hz", "high_hz") if name in table]
    return table.iloc[np.argsort(waveform, kind="stable")].drop_duplicates(same).sort_index()


def write(table: pd.DataFrame, path: Path, lengths_s: Mapping[str, float]) -> None:
    write_selections(selections(table, lengths_s), path)


def selections(table: pd.DataFrame, lengths_s: Mapping[str, float]) -> pd.DataFrame:
    """Build Raven's table. Begin times run on from one recording to the next, as Raven expects of a file sequence."""
    extents = read_extents(table, lengths_s)
    extents["before_s"] = extents["length_s"].cumsum() - extents["length_s"]
    recording = extents.loc[table["file"]].set_axis(table.index)
    before_s, nyquist_hz = recording["before_s"], recording["rate"].fillna(_USUAL_RATE) / 2
    channel = table.get("channel", pd.Series(np.nan, table.index))
    paths = for_table(table["file"], None)
    columns = {
        "Selection": np.arange(1, len(table) + 1),
        "View": "Spectrogram 1",
        "Channel": channel.fillna(1),
        "Begin Time (s)": table["start_s"] + before_s,
        "End Time (s)": table["end_s"] + before_s,
        "Low Freq (Hz)": table["low_hz"].fillna(0.0),
        "High Freq (Hz)": table["high_hz"].fillna(nyquist_hz.clip(table["low_hz"])),
        "Begin Path": one_line(paths),
        "Begin File": one_line(map_distinct(paths, lambda path: path.rpartition("/")[2])),
        "File Offset (s)": table["start_s"],
        "Annotation": one_line(table["label"]),
    }
    if "probability" in table:
        columns["Confidence"] = table["probability"]
    # Every selection needs a channel, so a 1 that only fills the column is marked, to read back as none.
    if (mixed := channel.isna() & (recording["channels"] != 1)).any():
        columns["Channels Mixed"] = mixed.map({True: "yes", False: ""})
    return pd.DataFrame(columns)


def write_selections(table: pd.DataFrame, file: Path | IO[str], *, header: bool = True) -> None:
    table = tidied(table)
    # Raven shows quotation marks as they are, so only a label that would be taken for a quoted cell is quoted.
    labels = table["Annotation"]
    table["Annotation"] = labels.mask(labels.str.startswith('"'), '"' + labels.str.replace('"', '""') + '"')
    table.to_csv(
        file, sep="\t", index=False, header=header, lineterminator="\n", quoting=csv.QUOTE_NONE, quotechar="\0"
    )
