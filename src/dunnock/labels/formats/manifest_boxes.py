"""A manifest's times and frequencies, under the names and in the units that people and programs give them."""

import logging
import re
from typing import NamedTuple

import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.errors import LabelError
from dunnock.labels.extents import read_extent
from dunnock.labels.sheets.numbers import MISSING, parse_numbers
from dunnock.labels.sheets.tables import column_key
from dunnock.labels.sheets.text import as_text

log = logging.getLogger(__name__)

# Names are matched in lower case, without spaces or punctuation. Each unit is given with its size in seconds or hertz,
# the most direct first. A sample's size depends on the recording.
_SAMPLE = 0
_TIME_UNITS = {"(s|secs?|seconds|h*m+ss)?": 1, "ms|msecs?|milliseconds": 1e-3, "mins?|minutes": 60, "samples?": _SAMPLE}
_BAND_UNITS = {"(hz)?": 1.0, "khz": 1e3}
_T, _F = "(t|time)", "(f|freq|frequency)"
_MEANINGS = {
    "start_s": (f"{_T}?(start|begin|onset)(time)?|{_T}min(offset)?|min{_T}", _TIME_UNITS),
    "end_s": (f"{_T}?(end|stop)(time)?|{_T}max(offset)?|max{_T}", _TIME_UNITS),
    "offset": ("(file|time)?offset(time)?", _TIME_UNITS),
    "duration": ("dur|duration|length|deltatime", _TIME_UNITS),
    "from": ("(time)?from(time)?", _TIME_UNITS),
    "to": ("(time)?to(time)?", _TIME_UNITS),
    "low_hz": (f"(low|min){_F}|{_F}(low|min)|low(?=k?hz)", _BAND_UNITS),
    "high_hz": (f"(high|max){_F}|{_F}(high|max)|high(?=k?hz)", _BAND_UNITS),
}
# An offset is the end beside an onset, and the start beside a duration.
_SPANS = [(start, end) for start in ("start_s", "offset", "from") for end in ("end_s", "offset", "to", "duration")]
_TIMELIKE = (
    r"(?!.*(utc|gmt|date|year))"
    r"((.*_)?(start|begin|onset|offset|end|detection_time)(_.*)?|t\d?|x1|(t|time)_(s|sec.*|m[sia].*))"
)
_NUMBER = r"-?[\d.,:]+(e[+-]?\d+| ?m?s| ?sec)?"


class _Column(NamedTuple):
    name: str
    unit: float


def with_boxes(table: pd.DataFrame, source: object, delimiter: str, other_numbers: list[str]) -> pd.DataFrame:
    """Turn the columns that give the boxes into BOX_COLUMNS, or refuse the table rather than leave its times out."""
    filled = [name for name in table.columns if _is_filled(table[name])]
    columns = _box_columns(table, filled, source)
    if "start_s" not in columns:
        _check_untimed(table, [name for name in filled if name not in ("label", "fold", *other_numbers)], source)
    names = [column.name for column in columns.values()]
    in_seconds = [name for meaning, (name, unit) in columns.items() if unit == 1 and not meaning.endswith("_hz")]
    table = parse_numbers(table, [*names, *other_numbers], source, delimiter=delimiter, times=in_seconds)
    boxes = {}
    for meaning, (name, unit) in columns.items():
        size = 1 / _rates(table, name, source) if unit == _SAMPLE else unit
        boxes[meaning] = table[name] if unit == 1 else (table[name] * size).round(9)
    if "duration" in boxes:
        # A duration without a start gives an end without one, which is refused later.
        boxes["end_s"] = (boxes["start_s"].fillna(0) + boxes.pop("duration")).round(9)
    high = columns.get("high_hz")
    if high and "hz" not in high.name.lower() and 0 < boxes["high_hz"].max() < 50:
        advice = "call the frequency columns low_khz and high_khz"
        raise LabelError(f"{source}: {high.name} seems to be in kilohertz; {advice}")
    return table.drop(columns=[*names, *BOX_COLUMNS], errors="ignore").assign(**boxes)


def _is_filled(cells: pd.Series) -> bool:
    """Tell whether any cell has a value. The top rows are tried first, since they usually settle it."""
    return any(not as_text(rows.dropna()).isin(MISSING).all() for rows in (cells.head(), cells))


def _box_columns(table: pd.DataFrame, filled: list[str], source: object) -> dict[str, _Column]:
    """Find the columns for BOX_COLUMNS, with `duration` for `end_s` where that is what the table has."""
    columns = {}
    for start, end in _SPANS:
        first, second = _find(table, filled, start, source), _find(table, filled, end, source)
        if first and second and first != second:
            columns = {"start_s": first, "duration" if end == "duration" else "end_s": second}
            break
    for meaning in ("low_hz", "high_hz"):
        if found := _find(table, filled, meaning, source):
            columns[meaning] = found
    own = {name: _Column(name, 1) for name in BOX_COLUMNS if name in table}
    return {name: column for name, column in own.items() if name != "end_s" or "duration" not in columns} | columns


def _find(table: pd.DataFrame, filled: list[str], meaning: str, source: object) -> _Column | None:
    if meaning in BOX_COLUMNS and meaning in filled:
        return _Column(meaning, 1)
    stem, units = _MEANINGS[meaning]
    for spelling, unit in units.items():
        pattern = re.compile(f"({stem})(in)?({spelling})")
        if names := [name for name in filled if pattern.fullmatch(column_key(name).replace("_", ""))]:
            if meaning in BOX_COLUMNS and not all(table[name].equals(table[names[0]]) for name in names):
                raise LabelError(f"{source}: {' and '.join(names)} both give {meaning}; remove or rename all but one")
            return _Column(names[0], unit)
    return None


def _check_untimed(table: pd.DataFrame, others: list[str], source: object) -> None:
    """Refuse a table whose columns of numbers seem to be times under names that Dunnock does not know."""
    texts = {name: as_text(table[name]) for name in others}
    numeric = [name for name, cells in texts.items() if (cells.str.fullmatch(_NUMBER) | cells.isin(MISSING)).all()]
    suspects = [name for name in numeric if re.fullmatch(_TIMELIKE, column_key(name))]
    if not suspects and len(numeric) > 1:
        # One label on one file several times over, with two numbers that change: a start and an end.
        changing = table.groupby(["file", "label"])[numeric].nunique().max() > 1
        suspects = list(changing.index[changing]) if changing.sum() > 1 else []
    if suspects:
        raise LabelError(
            f"{source}: times seem to be in {', '.join(map(str, suspects))}, but not under names that Dunnock"
            " knows for a start and an end; give those as start_s and end_s, in seconds, or add these two columns"
            " empty to label whole files"
        )
    if numeric:
        log.info("%s: each label covers its whole file; not taken for times: %s", source, ", ".join(map(str, numeric)))


def _rates(table: pd.DataFrame, name: str, source: object) -> "pd.Series[float]":
    if "sample_rate" in table:
        rates = parse_numbers(table, ["sample_rate"], source, delimiter=",")["sample_rate"]
    else:
        rates = table["file"].map({file: read_extent(file, length_s=0).rate for file in table["file"].unique()})
    if len(unknown := table["file"][~(rates > 0) & table[name].notna()]):
        raise LabelError(
            f"{source}: {name} counts samples, but the rate of {unknown.iloc[0]} is not known; put the recording there,"
            " or give its rate in a column sample_rate"
        )
    return rates
