"""Dates, with or without a time of day, as people type them and as spreadsheets save them."""

import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import TypeVar

from dunnock.audio.recorders.timestamps import parse_timezone
from dunnock.errors import LabelError

Cell = TypeVar("Cell", bound=Hashable)

_TIME = re.compile(
    r"(?:^|[\s,]+(?:at )?|(?<=\d)T)(\d\d?)[:h](\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)?"
    r" ?(Z|(?:UTC|GMT)?[+-][\d:]+|UTC|GMT)?$",
    re.IGNORECASE,
)
_UNAMBIGUOUS = ["%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y"]
_DAY_FIRST, _MONTH_FIRST = ["%d %m %Y", "%d %m %y"], ["%m %d %Y", "%m %d %y"]
_SPREADSHEET_DAY_ZERO = datetime(1899, 12, 30)


def parse_dates(cells: Mapping[Cell, str], places: Mapping[Cell, str]) -> dict[Cell, date]:
    """Read all the dates of a table together, since any of them may show whether days or months come first.

    One with a time of day becomes a `datetime`. `places` name the cells in errors.
    """
    day_first = {cell: _parse(text, _DAY_FIRST) for cell, text in cells.items()}
    # Only those who write the day first use dots.
    month_first = {
        cell: _parse(text, _DAY_FIRST if re.match(r"\d\d?\.", text) else _MONTH_FIRST) for cell, text in cells.items()
    }
    readings = [reading for reading in (day_first, month_first) if all(reading.values())]
    if not readings:
        unread = [cell for cell in cells if not day_first[cell]]
        cell = next((cell for cell in unread if not month_first[cell]), unread[0])
        raise LabelError(f"{places[cell]} is {cells[cell]!r}; expected a date such as 2024-05-31 or 2024-05-31 14:30")
    for cell in cells:
        if readings[0][cell] != readings[-1][cell]:
            raise LabelError(
                f"{places[cell]} is {cells[cell]!r}, where the day or the month could come first; write dates with the"
                " year first, such as 2024-05-31"
            )
    return {cell: day for cell, day in readings[0].items() if day}


def is_date(text: str) -> bool:
    """Tell whether this looks like a date, whichever of the day and the month comes first."""
    return bool(_parse(text, _DAY_FIRST + _MONTH_FIRST))


def is_time_of_day(text: str) -> bool:
    return bool(_TIME.fullmatch(text))


def _parse(text: str, ambiguous_formats: list[str]) -> date | None:
    with suppress(ValueError):
        clock = _TIME.search(text)
        day = _parse_day(text[: clock.start()] if clock else text, ambiguous_formats)
        return datetime.combine(day, _time_of_day(clock)) if clock and day else day
    return None


def _parse_day(text: str, ambiguous_formats: list[str]) -> date | None:
    if re.fullmatch(r"[34]\d{4}(?:[.,]\d+)?", text):  # A date in a cell that is formatted as a number.
        days = float(text.replace(",", "."))
        moment = _SPREADSHEET_DAY_ZERO + timedelta(seconds=round(days * 86_400))
        return moment.date() if days.is_integer() else moment
    if re.fullmatch(r"\d{8}", text):
        return date.fromisoformat(text)
    if re.fullmatch(r"\d\d-\d\d-\d\d", text):  # The year could be at either end.
        return None
    text = re.sub(r"(?i)(?<=\d)(?:st|nd|rd|th)\b|\bof\b|^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*", "", text)
    words = [word if word.isdigit() else word[:3] for word in re.findall(r"\d+|[^\W\d_]+", text)]
    for format_ in (*_UNAMBIGUOUS, *ambiguous_formats):
        with suppress(ValueError):
            return datetime.strptime(" ".join(words), format_).date()
    return None


def _time_of_day(clock: re.Match[str]) -> time:
    hour, minute, second = (int(part or 0) for part in clock.group(1, 2, 3))
    if half := clock[4]:
        hour = hour % 12 + 12 * (half.lower() == "p")
    return time(hour, minute, second, tzinfo=parse_timezone(clock[5]))
