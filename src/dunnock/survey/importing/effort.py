"""Which recordings another program analysed, since only those are effort."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

log = logging.getLogger(__name__)

# BirdNET-Analyzer saves its settings above its tables, and these tell the versions apart.
_SETTINGS, _LATER_SETTINGS = "BirdNET_analysis_params.csv", "birdnet.analyze-params.csv"
_EARLIER_SETTING = b"File splitting duration"


class ResultTable(NamedTuple):
    """One without detections has no `rows`, but still has its recording in `files` if it `is_of_one_recording`."""

    path: Path
    rows: pd.DataFrame
    files: set[str]
    is_of_one_recording: bool


def analysed_recordings(recordings: list[Path], tables: Sequence[ResultTable], all_analysed: bool | None) -> list[Path]:
    """Choose the recordings that the tables name, and those without a table in which nothing was found."""
    named = {os.path.realpath(file) for table in tables for file in table.files}
    unnamed = {file for file in recordings if os.path.realpath(file) not in named}
    if all_analysed is None:
        all_analysed = _were_all_analysed(tables)
    if all_analysed is None:
        # BirdNET is given whole folders, so a table shows that its recording's neighbours were analysed too.
        folders = {file.parent for file in recordings if file not in unnamed}
        left_out = {file for file in unnamed if file.parent not in folders}
    else:
        left_out = set() if all_analysed else unnamed
    if empty := unnamed - left_out:
        message = "%d recording(s) have no row, and count as analysed, such as %s; if not, give --not-all-analysed"
        log.info(message, len(empty), min(empty))
    if left_out:
        message = "%d recording(s) have no result table, and are left out, such as %s; --all-analysed counts them"
        log.warning(message, len(left_out), min(left_out))
    return [file for file in recordings if file not in left_out]


def _were_all_analysed(tables: Sequence[ResultTable]) -> bool | None:
    """Tell what a missing table means, or return None if nothing shows it.

    BirdNET-Go, and BirdNET-Analyzer up to 2.4, write a table for every recording. Later versions write none where they
    found nothing.
    """
    single = [table for table in tables if table.is_of_one_recording]
    if not single:
        return True
    if any(table.rows.empty or ".birdnet." not in table.path.name.lower() for table in single):
        return False
    above = {folder for table in single for folder in table.path.absolute().parents}
    for folder in sorted(above, reverse=True):
        if (folder / _LATER_SETTINGS).is_file():
            return True
        with suppress(OSError):
            return _EARLIER_SETTING not in (folder / _SETTINGS).read_bytes()
    return True if any(table.path.suffix == ".parquet" for table in single) else None
