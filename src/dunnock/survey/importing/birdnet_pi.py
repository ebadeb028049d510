"""BirdNET-Pi's list of detections, which gives each one's clock time and names no recording."""

import logging
import re
from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from dunnock.audio.recorders.header import Header
from dunnock.audio.recorders.metadata import header_metadata
from dunnock.errors import LabelError
from dunnock.labels.formats.birdnet import named
from dunnock.labels.sheets.dates import parse_dates
from dunnock.labels.sheets.tables import Sheet
from dunnock.parallel import map_threads

log = logging.getLogger(__name__)

_COLUMNS = ["date", "time", "sci_name", "com_name", "confidence"]
_WINDOW_S = 3.0
# It saves the sound around each detection as `Common_Name-85-2024-05-01-birdnet-05:00:03.mp3`.
_CLIP_NAME = re.compile(r"(.+)-\d{1,3}-\d{4}-\d\d-\d\d-birdnet-")


class _Timed(NamedTuple):
    start: datetime
    duration_s: float
    file: str

    @property
    def end(self) -> datetime:
        return self.start + timedelta(seconds=self.duration_s)


def is_detection_list(sheet: Sheet) -> bool:
    return sheet.path.suffix.lower() != ".parquet" and sheet.has_columns(_COLUMNS)


def read_detection_list(sheet: Sheet, recordings: Sequence[Path]) -> pd.DataFrame:
    """Put each row in the recording that covers its time, or else in the clip that was saved of it."""
    table = sheet.table(_COLUMNS, numeric=["confidence"])
    table = named(table.rename(columns={"sci_name": "scientific_name", "com_name": "common_name"}), sheet.path, None)
    clips, whole = {}, []
    for recording in filter(None, map_threads(_timed, recordings)):
        if clip := _CLIP_NAME.match(Path(recording.file).name):
            clips[_letters(clip[1]), recording.start] = recording
        else:
            whole.append(recording)
    whole.sort()

    rows, used_clips, times = [], 0, _times(table, sheet)
    for line, time, label, probability in zip(table.index, times, table["label"], table["probability"], strict=True):
        origin = f"{sheet.path} line {line}"
        if timed := _covering(whole, time, origin):
            start_s = (time - timed.start).total_seconds()
        elif timed := clips.get((_letters(label.split("_", 1)[-1]), time)):
            start_s = round(max(timed.duration_s - _WINDOW_S, 0) / 2, 1)
            used_clips += 1
        else:
            continue
        rows.append((timed.file, start_s, start_s + _WINDOW_S, label, probability, origin))
    if len(table) and not rows:
        raise LabelError(f"{sheet.path}: none of the recordings covers the date and time of any of its rows")
    if lost := len(table) - len(rows):
        log.warning("%s: %d of its %d rows have no recording, and are left out", sheet.path, lost, len(table))
    if used_clips:
        log.warning("BirdNET-Pi saves clips only of detections, so their effort is not the time that it recorded")
    return pd.DataFrame(rows, columns=["file", "start_s", "end_s", "label", "probability", "origin"])


def _times(table: pd.DataFrame, sheet: Sheet) -> list[datetime]:
    first_lines = table["date"].drop_duplicates()
    origins = {day: f"{sheet.path} line {line}: Date" for line, day in first_lines.items()}
    days = parse_dates({day: day for day in first_lines}, origins)
    clocks = table["time"].str.replace(r"^(\d\d?:\d\d)$", r"\1:00", regex=True)
    cells = table["date"].map({text: f"{day:%Y-%m-%d}" for text, day in days.items()}).astype(str) + " " + clocks
    times = pd.to_datetime(cells, format="mixed", errors="coerce").where(clocks.str.contains(":"))
    if len(unread := table["time"][times.isna()]):
        raise LabelError(f"{sheet.path} line {unread.index[0]}: Time is {unread.iloc[0]!r}; expected such as 05:30:00")
    return [time.to_pydatetime().replace(tzinfo=None) for time in times]


def _timed(file: Path) -> _Timed | None:
    header = Header(file)
    start = header_metadata(header).start
    return _Timed(start.replace(tzinfo=None), header.duration_s, str(file.absolute())) if start else None


def _covering(recordings: list[_Timed], time: datetime, origin: str) -> _Timed | None:
    """Find the recording that covers a time, among ones sorted by start. Neighbours may overlap by a second."""
    after = bisect_right(recordings, time, key=lambda each: each.start)
    last_two = recordings[max(after - 2, 0) : after]
    covering = [each for each in last_two if time < each.end]
    if len(covering) > 1 and time + timedelta(seconds=1) < covering[0].end:
        raise LabelError(
            f"{origin}: both {covering[0].file} and {covering[1].file} cover its time; give only this station's audio"
        )
    return covering[-1] if covering else None


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
