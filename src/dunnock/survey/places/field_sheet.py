"""Telling which columns of a deployments table are settings, and which are the user's own."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from dunnock.audio.recorders.coordinates import HEMISPHERES, parse_position
from dunnock.audio.recorders.timestamps import parse_timezone
from dunnock.errors import LabelError
from dunnock.files import PathLike
from dunnock.labels.sheets.dates import is_date, is_time_of_day
from dunnock.labels.sheets.numbers import MISSING
from dunnock.labels.sheets.tables import Sheet, column_key, open_sheet

log = logging.getLogger(__name__)

Rows: TypeAlias = dict[int, dict[str, str]]
"""The cells of each line, by column."""


class _Column(NamedTuple):
    name: str
    cells: list[str]

    @property
    def key(self) -> str:
        return column_key(self.name)

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell not in MISSING]


def _reads(parse: Callable[[str], object], cell: str) -> bool:
    try:
        parse(cell)
    except ValueError:
        return False
    return True


def _is_zone(cell: str) -> bool:
    return bool(re.match(r"(?i)UTC|GMT|[a-z]+/", cell)) and _reads(parse_timezone, cell)


def _is_position(cell: str) -> bool:
    return len(re.findall(r"\d(?:°|[.,]\d)", cell)) > 1 and _reads(parse_position, cell)


_FOLDER_KEYS = ["folder", "path", "directory", "dir", "folder_name", "folder_path"]
_DEGREES = "(?:deg|degrees|dd|dms|ddm|dm|dec|decimal|wgs|wgs84|84|gps)"
_AXIS_NAMES = {"latitude": "(?:latitude|lat)", "longitude": "(?:longitude|lon|long|lng)"}
_SIDE_NAMES = {"latitude": "n|s|north|south", "longitude": "e|w|east|west"}
_AXIS_KEYS = {
    axis: rf"(?:(?:{_DEGREES}|site)_?)*{name}(?:_(?:{_DEGREES}|{_SIDE_NAMES[axis]}))*"
    for axis, name in _AXIS_NAMES.items()
}
_HEMISPHERE_KEY = r"column_\d+|(?:lat|lon|lng).*|n_?s|e_?w|north_south|east_west|hem.*|(?:dir|ref)_?\d?"
_ZONE = "(?:time_?zone|tz|zone|(?:utc_?|gmt_)?offset)"
_EVENTS = {
    "start": "(?:start|begin|first|deploy|deployed|deployment|installed|set|setup)",
    "end": "(?:end|stop|last|retrieve|retrieved|retrieval|collected|collection|removed|recovered|pickup)",
}
# A setting, the keys that its column may have, and what the cells must be if such a key could mean something else.
# Of the columns that give one setting, the one that is listed first counts.
_SETTINGS: list[tuple[str, str, Callable[[str], bool] | None]] = [
    *(("folder", key, None) for key in _FOLDER_KEYS),
    *((axis, key, None) for axis, pattern in _AXIS_KEYS.items() for key in (axis, pattern)),
    (
        "position",
        r"(?:gps_)?(?:coordinates|coords|position|location)|gps|lat(?:itude)?_?lo?ng?(?:itude)?",
        _is_position,
    ),
    *(("site", key, None) for key in ("site", "site_?name", "site_?id", "location", "site_?code")),
    *(("site", key, None) for key in ("location_?name", "location_?id", "station", "station_name", "station_id")),
    ("timezone", "time_?zone|tz|(?:site|local)_(?:time_?zone|tz)", None),
    ("timezone", "zone", _is_zone),
    ("utc_offset", r"utc_?offset(?:_h|_hours)?|(?:gmt|tz|timezone)_offset", None),
    ("clock_timezone", r"(?:recorder_|device_)?clock_(?:time_?zone|tz|zone|utc_offset)", None),
    ("clock_timezone", r"(?:recorder|device|aru|file)_(?:time_?zone|tz|utc_offset)", None),
    ("clock_timezone", rf"(?:recorder_|device_)?clock(?:_offset)?|(?:recorder|device)_{_ZONE}", _is_zone),
    *((side, rf"(?:deployment_?)?{side}_?date(?:_?time)?|deployment_?{side}", None) for side in _EVENTS),
    *(
        (side, rf"(?:date_?)?(?:time_)?{event}(?:_on|_at|_?date|_day)?(?:_?time)?", is_date)
        for side, event in _EVENTS.items()
    ),
    ("start", "(?:date_)?from(?:_date)?", is_date),
    ("end", "(?:date_)?(?:to|until)(?:_date)?", is_date),
    *(
        (f"{side}_time", rf"(?:deployment_)?{event}_?time|time_{event}", is_time_of_day)
        for side, event in _EVENTS.items()
    ),
]


def read_field_sheet(path: PathLike) -> tuple[Rows, Rows]:
    """Read the settings and the covariates of each line. A setting that is not given is ""."""
    aliases = dict.fromkeys(_FOLDER_KEYS, "folder")
    sheet = open_sheet(path, lambda sheet: sheet.has_columns(["folder"], aliases))
    # A title may hold such a word too, so the widest line is the header.
    header = max(sheet.headers(["folder"], aliases), key=lambda header: len(header.keys), default=None)
    if header is None:
        raise LabelError(f"{path}: no row names the column folder; it starts {sheet.opening[:80]!r}")
    table = sheet.rows(header)
    others = [_Column(str(name), cells.tolist()) for name, cells in table.items()]
    found = _take_settings(others, sheet)
    settings = {name: column.cells for name, column in found.items()}
    for axis in HEMISPHERES.keys() & found.keys():
        settings[axis] = _whole_angles(axis, found[axis], others)
    for side in _EVENTS:
        if side in found and f"{side}_time" in found:
            pairs = zip(settings[side], settings[f"{side}_time"], strict=True)
            settings[side] = [f"{day} {time}" if _adds_time(day, time) else day for day, time in pairs]
    covariates = {column.name: column.cells for column in others}
    if covariates:
        log.info("Site covariates in %s, not used for place or time: %s", path, ", ".join(covariates))
    return (
        {line: defaultdict(str, _row(settings, row, ("folder", "site"))) for row, line in enumerate(table.index)},
        {line: _row(covariates, row, tuple(covariates)) for row, line in enumerate(table.index)},
    )


def _row(columns: dict[str, list[str]], row: int, as_written: tuple[str, ...]) -> dict[str, str]:
    """Leave out such cells as `NA`, except in the columns that are kept `as_written`."""
    return {name: cells[row] for name, cells in columns.items() if name in as_written or cells[row] not in MISSING}


def _adds_time(day: str, time: str) -> bool:
    return day not in MISSING and time not in MISSING and ":" not in day


def _take_settings(columns: list[_Column], sheet: Sheet) -> dict[str, _Column]:
    """Remove the settings' columns from `columns`, and return them by setting."""
    found: dict[str, _Column] = {}
    for setting, pattern, is_such in _SETTINGS:
        is_needless = setting == "position" and "latitude" in found
        lacks_date = setting.endswith("_time") and setting.removesuffix("_time") not in found
        if setting in found or is_needless or lacks_date:
            continue
        matches = [column for column in columns if re.fullmatch(pattern, column.key)]
        matches = [column for column in matches if is_such is None or any(map(is_such, column.filled))]
        if not matches:
            continue
        found[setting] = chosen = next((column for column in matches if column.filled), matches[0])
        if any(column.key == chosen.key and column.cells != chosen.cells for column in matches):
            raise LabelError(f"{sheet.path}: more than one column gives {setting}; remove or rename all but one")
        columns[:] = [column for column in columns if column not in matches or column.key != chosen.key]
    return found


def _whole_angles(axis: str, degrees: _Column, others: list[_Column]) -> list[str]:
    """Join the degrees to the minutes, seconds and hemisphere, which are removed from `others`."""
    units = [rf"{_AXIS_NAMES[axis]}_(?:{unit})" for unit in ("m|min|mins|minutes", "sec|secs|seconds")]
    parts = [column for unit in units for column in others if re.fullmatch(unit, column.key)]
    hemisphere = _hemisphere_column(axis, others)
    others[:] = [column for column in others if column not in (*parts, hemisphere)]
    # A heading such as `Longitude (°W)` speaks for the numbers below it.
    headed = re.search(r"_(s|south|w|west)(?:_|$)", degrees.key)
    angles = []
    for row, cell in enumerate(degrees.cells):
        angle = " ".join([cell, *(part.cells[row] for part in parts if part.cells[row] not in MISSING)])
        side = hemisphere.cells[row] if hemisphere else headed[1] if headed else ""
        if side not in MISSING and not re.search("^[NSEW]|[NSEW]$", angle):
            angle = f"{angle} {side}"
        angles.append("" if cell in MISSING else angle)
    return angles


def _hemisphere_column(axis: str, others: list[_Column]) -> _Column | None:
    """Find the column of N and S, or of E and W. A user's `aspect` holds such letters too, so its name must fit."""
    for column in others:
        holds_sides = column.filled and all(re.fullmatch(_SIDE_NAMES[axis], cell.lower()) for cell in column.filled)
        if holds_sides and re.fullmatch(_HEMISPHERE_KEY, column.key):
            return column
    return None
