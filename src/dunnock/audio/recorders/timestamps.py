"""Dates, times and zones as recorders write them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dunnock.errors import UsageError

_OFFSET = r"([+-])(\d{1,2})(?:[:_-]?([0-5]\d))?"
_STAMP = r"""
    (?<!\d) (?P<year>(?:19|20|21)\d\d) (?P<dash>[-_.:/ ]?) (?P<month>0[1-9]|1[0-2]) (?P=dash) (?P<day>[0-3]\d)
    (?P<joint> -birdnet-(?:RTSP_\d+-)? | \ at\  | [-_.$T ]{0,3} )
    (?P<hour>[01]\d|2[0-3]) (?P<colon>[-_.:h]?) (?P<minute>[0-5]\d)
    (?: (?:(?P=colon)|m) (?P<second>[0-5]\d) (?P<fraction>\.\d+(?![A-Y\d]))? )? (?!\d)
"""
# In a name, `-01` and `-0001` number the parts of a recording, and `+12.34` is a latitude.
_NAMED_ZONE = r"""(?: [_ ]?\(? (?P<zone>
    (?: (?i:UTC|GMT)[+-] | \+ ) (?:1[0-4]|0?\d) (?:[:_-]?(?:00|30|45))? (?!\.?\d)
    | -(?:0[1-9]|1[0-2]) :? (?:00|30) (?!\.?\d)
    | (?: (?i:UTC|GMT) | (?<=\d)[Zz] ) (?![A-Za-z])
))?"""
# Sound Analysis Pro: a spreadsheet's day number, milliseconds since midnight, then the month, day and time again.
_DAY_NUMBER = r"_([3-6]\d{4})\.(\d{1,8})_(\d\d?)_(\d\d?)(?:_\d\d?){3}(?!\d)"
_ABBREVIATION = r"[-_ (]*([ECMP][SD]T|[CEW]ES?T|BST|A[ECW][SD]T|NZ[SD]T)(?![A-Za-z])"


def parse_timezone(name: str | None) -> tzinfo | None:
    """Parse a zone such as Europe/Berlin, or an offset such as UTC, UTC-4 or +05:30."""
    if name is None:
        return None
    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        if match := re.fullmatch(rf"(?:UTC|GMT)? ?{_OFFSET}", name.replace("−", "-"), re.IGNORECASE):
            offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
            return timezone(-offset if match[1] == "-" else offset)
        return ZoneInfo(name)
    raise UsageError(f"unknown time zone {name!r}; give one such as Europe/Berlin, UTC or UTC-4")


def parse_timestamp(text: str) -> datetime:
    """Parse a year-first date and time, such as `2025-05-10 05:00:00-5:00`, or raise ValueError. A zone is optional."""
    stamp = re.match(_STAMP, text, re.VERBOSE)
    if stamp is None:
        raise ValueError(f"not a date and time: {text!r}")
    return _time(stamp, text[stamp.end() :].strip() or None)


def start_in_name(stem: str) -> tuple[datetime | None, str]:
    """Find the start time in a file's name. Also give a note on any part of the name that is ignored."""
    found: list[tuple[datetime, re.Match[str]]] = []
    for stamp in filter(_is_time, re.finditer(_STAMP + _NAMED_ZONE, stem, re.VERBOSE)):
        # Frontier Labs' names are S…_E…, for the start and the end.
        if not (found and stem[: stamp.start()].endswith("_E")):
            with suppress(ValueError):
                found.append((_time(stamp, stamp["zone"]), stamp))
    if not found:
        return _start_by_day_number(stem), ""
    (first, _), (last, stamp) = found[0], found[-1]
    apart = last.replace(tzinfo=None) - first.replace(tzinfo=None)
    if abs(apart) > timedelta(days=1):  # Not a start and an end, but perhaps a deployment and a recording.
        return last, f"its name holds several times, of which {stamp[0]} is taken for the start"
    start = first if apart >= timedelta() else last
    start = start.replace(tzinfo=start.tzinfo or last.tzinfo)
    if start.tzinfo is None and (zone := re.match(_ABBREVIATION, stem[stamp.end() :])):
        return start, f"{zone[1]} in its name is not used, as such abbreviations are ambiguous; --timezone applies"
    return start, ""


def is_unset(start: datetime) -> bool:
    """Tell whether a recorder's clock was never set or lost power, and so counts on from 1970, 1980 or 2000."""
    return not 2000 < start.year <= date.today().year + 1


def clock_doubt(start: datetime, stem: str) -> str:
    """Say why the date of a recording with this name cannot tell its season, or return "" if it can."""
    if is_unset(start):
        return f"its clock was probably not set, as it says {start:%Y-%m-%d}, so its date rules out no species"
    named = start_in_name(stem)[0]
    if named and abs(named.date() - start.date()) > timedelta(days=7):
        return f"its name says {named:%Y-%m-%d} and its header {start:%Y-%m-%d}, so its date rules out no species"
    return ""


def _start_by_day_number(stem: str) -> datetime | None:
    if match := re.search(_DAY_NUMBER, stem):
        number, milliseconds, month, day = map(int, match.groups())
        start = datetime(1899, 12, 30) + timedelta(days=number, milliseconds=milliseconds)
        return start if (start.month, start.day) == (month, day) else None
    return None


def _is_time(stamp: re.Match[str]) -> bool:
    """Tell whether a match is surely a time. `2025-05-10 05_00` is, but `20250510_0001` may end in a serial number."""
    is_spelled_out = stamp["dash"] and (stamp["colon"] or stamp["joint"] == " ")
    return bool(stamp["second"] or stamp["joint"] == "T" or is_spelled_out)


def _time(stamp: re.Match[str], zone: str | None) -> datetime:
    year, month, day, hour, minute = map(int, stamp.group("year", "month", "day", "hour", "minute"))
    seconds = timedelta(seconds=int(stamp["second"] or 0) + float(stamp["fraction"] or 0))
    return datetime(year, month, day, hour, minute, tzinfo=parse_timezone(zone)) + seconds


def clock_change(time: datetime) -> timedelta:
    """Give the zone's shift at this time: positive if its clocks skipped it, negative if they repeated it, else 0."""
    before, after = (time.replace(fold=fold).utcoffset() or timedelta() for fold in (0, 1))
    return after - before


def summer_time_note(time: datetime) -> str:
    """Explain how a time is read that a change of the clocks skipped or repeated. For any other time, give ""."""
    if clock_change(time) < timedelta():
        return (
            f"{time:%H:%M} came twice that night in {time.tzinfo}, and is taken as the {('first', 'second')[time.fold]}"
        )
    if clock_change(time) > timedelta():
        return (
            f"{time.tzinfo} skipped {time:%H:%M on %Y-%m-%d}, so the recorder is taken to have stayed on UTC{time:%z}"
        )
    return ""
