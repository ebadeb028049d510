"""What a site is called and which zone it lies in, where no table says."""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from functools import lru_cache
from itertools import count
from pathlib import Path

from dunnock.audio.recorders.coordinates import Position
from dunnock.labels.paths import shared_length

_YEAR = r"(?:19|20)\d\d"
_MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_MONTH, _DAY, _GAP = r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])", r"[-_. ]"
_DATE = "|".join(
    [
        rf"{_YEAR}{_MONTH}{_DAY}",
        rf"{_YEAR}{_GAP}\d\d?{_GAP}\d\d?",
        rf"\d\d?{_GAP}\d\d?{_GAP}{_YEAR}",
        rf"(?:\d\d?{_GAP}?)?{_MONTH_NAME}{_GAP}?(?:\d\d?,? )?{_YEAR}",
        rf"{_YEAR}{_GAP}?{_MONTH_NAME}(?:{_GAP}?\d\d?)?",
    ]
)
_DATE_AND_TIME = rf"(?:{_DATE})(?:[-_T ]\d\d(?:[-_.]?\d\d){{1,2}})?"
_NO_SITE = re.compile(rf"data|{_DATE_AND_TIME}(?:(?:{_GAP}+|{_GAP}to{_GAP}){_DATE_AND_TIME})?", re.IGNORECASE)


def site_folders(parts: Sequence[str], days: Collection[date] = ()) -> list[str]:
    """Give the folders of a path that may name a site, leaving out dates and a Song Meter's `Data`.

    `2024` or `240501` may be a plot's number, so it is a date only if it fits one of the `days` of the recordings.
    """
    formats = ("%Y", "%Y%m", "%y%m%d", "%d%m%y", "%d%m%Y", "%m%d%Y", "%Y%m%d")
    dates = {day.strftime(format_) for day in days for format_ in formats}
    kept, year_so_far = [], ""
    for part in parts:
        digits = re.sub(_GAP, "", part)
        # In `2024/05/01`, each folder continues the date of those above it.
        if year_so_far + digits in dates or digits in dates:
            year_so_far = year_so_far + digits if year_so_far + digits in dates else digits
        elif not _NO_SITE.fullmatch(part):
            kept.append(part)
            year_so_far = ""
    return kept


def site_names(days_by_folder: Mapping[str, Collection[date]]) -> dict[str, str]:
    """Name each folder's site by its path below the folder that holds them all, as two may have the same name."""
    # Folders above all the recordings must be treated alike for each, even for one without a date.
    above = shared_length(Path(folder).parts for folder in days_by_folder)
    all_days = {day for days in days_by_folder.values() for day in days}
    top = site_folders(Path(next(iter(days_by_folder), "")).parts[:above], all_days)
    paths = {}
    for folder, days in days_by_folder.items():
        parts = Path(folder).parts
        own = site_folders(parts, days)[len(site_folders(parts[:above], days)) :]
        paths[folder] = (*top, *own)
    distinct = set(paths.values())
    shared = shared_length(distinct)
    if shared <= 1 and len(distinct) > 1:
        # No folder holds them all, so they go by as little of their paths as tells them apart.
        shared = -next(n for n in count(1) if len({path[-n:] for path in distinct}) == len(distinct))
    return {folder: Path(*(path[shared:] or path[-1:])).as_posix() for folder, path in paths.items()}


@lru_cache(4096)
def zone_at(position: Position) -> str | None:
    """Look up the time zone at a latitude and a longitude."""
    import tzfpy

    return tzfpy.get_tz(position[1], position[0]) or None
