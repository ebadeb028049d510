"""Joining named syllables into songs."""

import numpy as np
import pandas as pd

from dunnock.errors import UsageError

SONG_GAP_S = 1.0


def merge_songs(detections: pd.DataFrame, *, gap_s: float = SONG_GAP_S) -> pd.DataFrame:
    """One row per run of syllables with the same file and label and no pause longer than `gap_s`.

    A song has the box around its syllables, their count, their mean probability and the first one's other columns.
    """
    if not gap_s >= 0:
        raise UsageError(f"expected a gap of 0 s or more, got {gap_s}")
    table = detections.assign(_file=pd.factorize(detections["file"])[0])
    table = table.sort_values(["_file", "label", "start_s"], kind="stable").reset_index(drop=True)
    voice = [table["_file"], table["label"]]
    quiet_since = table["end_s"].groupby(voice).cummax().groupby(voice).shift()
    song = np.cumsum(~(table["start_s"] - quiet_since <= gap_s))
    rules = {"end_s": "max", "low_hz": "min", "high_hz": "max", "probability": "mean"}
    grouped = table.groupby(song)
    songs = grouped.agg({column: rules.get(column, "first") for column in table.columns}).assign(
        syllables=grouped.size()
    )
    return songs.sort_values(["_file", "start_s"], kind="stable").drop(columns="_file").reset_index(drop=True)
