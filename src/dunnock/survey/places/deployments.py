"""Where each folder of recordings was made."""

import logging
import os
import re
from collections.abc import Collection, Sequence
from math import isnan
from pathlib import Path
from typing import Any, NamedTuple, Self

from dunnock.audio.timestamps import parse_timezone
from dunnock.errors import LabelError, UsageError
from dunnock.files import PathLike
from dunnock.labels.columns import tidy_label
from dunnock.labels.examples.remarks import report_alike
from dunnock.labels.sheets.tables import Sheet

log = logging.getLogger(__name__)

_DEGREES = ("", "_deg", "_degrees", "_dd", "_decimal", "_decimal_degrees", "_wgs84")
# Where a table has several of them, the first counts.
_SPELLINGS = {
    "folder": ["path", "directory", "dir", "folder_name", "folder_path"],
    "site": [
        *("site_name", "site_id", "location", "site_code", "sitename", "siteid", "sitecode"),
        *("location_name", "location_id", "locationname", "locationid", "station", "station_name", "station_id"),
    ],
    "latitude": [*(name + unit for name in ("latitude", "lat") for unit in (*_DEGREES, "_n")), "decimallatitude"],
    "longitude": [
        *(name + unit for name in ("longitude", "lon", "long", "lng") for unit in (*_DEGREES, "_e")),
        "decimallongitude",
    ],
    "timezone": ["time_zone", "tz", "zone"],
    "utc_offset": ["utcoffset", "utc_offset_h", "utc_offset_hours", "gmt_offset", "tz_offset", "timezone_offset"],
}
_ALIASES = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}


class Deployment(NamedTuple):
    """`folder` is a real path if it was found from the table, and otherwise how such a path must end."""

    folder: str = ""
    site: str = ""
    position: tuple[float, float] | None = None
    timezone: str | None = None
    covariates: tuple[tuple[str, str], ...] = ()

    @classmethod
    def from_json(cls, folder: str, site: str, position: Any, timezone: str | None, covariates: Any = ()) -> Self:
        return cls(folder, site, position and tuple(position), timezone, tuple(map(tuple, covariates)))


def read_deployments(path: PathLike) -> list[Deployment]:
    """A table of `folder` and any of `site`, `latitude`, `longitude`, and `timezone` or `utc_offset`."""
    table = Sheet(path).table(["folder"], numeric=["latitude", "longitude"], optional=_SPELLINGS, aliases=_ALIASES)
    table = table.loc[:, ~table.columns.duplicated()]
    if others := [name for name in table.columns if name not in _SPELLINGS]:
        log.info("Site covariates in %s, not used for place or time: %s", path, ", ".join(others))
    found: dict[str, Deployment] = {}
    for line, row in table.to_dict("index").items():
        where = f"{path} line {line}"
        if not row["folder"]:
            raise LabelError(f"{where}: the folder is empty")
        north, east = (row.get(name, float("nan")) for name in ("latitude", "longitude"))
        unplaced = isnan(north) and isnan(east)
        if not (unplaced or (abs(north) <= 90 and abs(east) <= 180)):
            raise LabelError(f"{where}: expected latitude ±90 and longitude ±180 in degrees, got {north} and {east}")
        try:
            parse_timezone(zone := row.get("timezone") or _offset_name(row.get("utc_offset", "")))
        except UsageError as error:
            raise LabelError(f"{where}: {error}") from None
        written = Path(row["folder"].replace("\\", "/"))
        beside = Path(path).parent / written
        folder = os.path.realpath(beside) if os.path.isdir(beside) else str(written)  # noqa: PTH112
        site = tidy_label(row.get("site", "")) or Path(folder).name
        covariates = tuple((name, tidy_label(row[name])) for name in others)
        deployment = Deployment(folder, site, None if unplaced else (north, east), zone, covariates)
        if found.setdefault(folder, deployment)[:-1] != deployment[:-1]:
            raise LabelError(f"{where}: an earlier line says something else about the folder {row['folder']}")
    report_alike((row.site for row in found.values()), "sites")
    return list(found.values())


def _offset_name(cell: str) -> str | None:
    """A spreadsheet saves an offset as a number of hours, such as 10 or 5.5, or as a time such as 05:30:00."""
    if re.fullmatch(r"[+-]?\d\d?(?:[.,](?:0+|50?|75))?", cell):
        hours, minutes = divmod(abs(round(60 * float(cell.replace(",", ".")))), 60)
        return f"UTC{'-' if cell[0] == '-' else '+'}{hours}" + (f":{minutes}" if minutes else "")
    if time := re.fullmatch(r"([+-]?)(\d\d?:\d\d)(?::00)?", cell):
        return f"UTC{time[1] or '+'}{time[2]}"
    if re.fullmatch(r"[+-]?\d{3}", cell):
        raise UsageError(
            f"the offset {cell} could be minutes, or hours and minutes; give it in hours, such as -5 or 5.5"
        )
    return cell or None


def assign_deployments(folders: Collection[str], deployments: Sequence[Deployment]) -> dict[str, Deployment]:
    """For each folder, the row that names it or the nearest folder above it; an empty row if there is none."""
    rows = {Path(row.folder).parts: row for row in deployments}

    def nearest(folder: str) -> Deployment:
        parts = Path(folder).parts if rows else ()
        stretches = (parts[first:stop] for stop in range(len(parts), 0, -1) for first in range(stop))
        return next((rows[stretch] for stretch in stretches if stretch in rows), Deployment())

    return {folder: nearest(folder) for folder in folders}


def site_covariates(deployments: Sequence[Deployment]) -> dict[str, dict[str, str]]:
    """By site, the table's other columns; "" where the site's rows disagree."""
    sites: dict[str, dict[str, str]] = {}
    for row in deployments:
        for name, value in row.covariates:
            if sites.setdefault(row.site, {}).setdefault(name, value) != value:
                sites[row.site][name] = ""
    return sites
