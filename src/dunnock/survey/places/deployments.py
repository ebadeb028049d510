"""The deployments table: which folder of recordings was made where, and from when to when."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, time, timedelta
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple, Self

from dunnock.audio.recorders.coordinates import Position, parse_degrees, parse_position
from dunnock.audio.recorders.timestamps import parse_timezone
from dunnock.errors import LabelError
from dunnock.files import PathLike
from dunnock.labels.columns import tidy_label
from dunnock.labels.examples.remarks import report_alike
from dunnock.labels.sheets.dates import parse_dates
from dunnock.survey.places.field_sheet import read_field_sheet
from dunnock.survey.places.sites import site_folders, zone_at

log = logging.getLogger(__name__)


class Deployment(NamedTuple):
    """One row of the table.

    `folder` is a real path if it was found from the table, and otherwise how such a path must end. `timezone` is the
    site's, and `clock_timezone` the recorder's. `start` and `end` are ISO 8601, by the site's clock unless they have
    an offset. `end` is the first moment that lies outside.
    """

    folder: str = ""
    site: str = ""
    position: Position | None = None
    timezone: str | None = None
    covariates: tuple[tuple[str, str], ...] = ()
    start: str | None = None
    end: str | None = None
    clock_timezone: str | None = None

    @classmethod
    def from_json(
        cls, folder: str, site: str, position: Any, timezone: str | None, covariates: Any = (), *later: str | None
    ) -> Self:
        return cls(folder, site, position and tuple(position), timezone, tuple(map(tuple, covariates)), *later)

    @property
    def period(self) -> tuple[datetime, datetime]:
        """Give `start` and `end` as the clock showed them, or the earliest and latest time where they are missing."""
        start = datetime.fromisoformat(self.start).replace(tzinfo=None) if self.start else datetime.min
        end = datetime.fromisoformat(self.end).replace(tzinfo=None) if self.end else datetime.max
        return start, end

    def agrees_with(self, other: Self) -> bool:
        """Tell whether a recording gets the same place and time from both."""
        fields = ("site", "position", "timezone", "clock_timezone")
        return all(getattr(self, name) == getattr(other, name) for name in fields)


def read_deployments(path: PathLike) -> list[Deployment]:
    """Read a table with the column `folder`, as CSV or a workbook, or raise a LabelError that names the line."""
    settings, covariates = read_field_sheet(path)
    periods = _periods(settings, path)
    by_folder: dict[str, dict[int, Deployment]] = defaultdict(dict)
    for line, row in settings.items():
        with _naming_the_line(path, line):
            deployment = _deployment(row, Path(path).parent)
        own = tuple((name, tidy_label(cell)) for name, cell in covariates[line].items())
        start, end = periods.get((line, "start")), periods.get((line, "end"))
        by_folder[deployment.folder][line] = deployment._replace(covariates=own, start=start, end=end)
    found: dict[int, Deployment] = {}
    for rows in map(_with_ends, by_folder.values()):
        _check_periods(rows, path)
        found |= rows
    report_alike((row.site for row in found.values()), "sites")
    return list(dict.fromkeys(found[line] for line in sorted(found)))


@contextmanager
def _naming_the_line(path: PathLike, line: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise LabelError(f"{path} line {line}: {error}") from None


def _deployment(row: dict[str, str], home: Path) -> Deployment:
    if not row["folder"]:
        raise ValueError("the folder is empty")
    written = Path(row["folder"].replace("\\", "/"))
    folder = os.path.realpath(home / written) if os.path.isdir(home / written) else str(written)  # noqa: PTH112
    site = tidy_label(row["site"]) or (site_folders(Path(folder).parts) or [Path(folder).name])[-1]
    position = _position(row)
    zone = _zone_name(row["timezone"] or row["utc_offset"])
    if row["clock_timezone"].lower() in ("local", "local time"):
        clock_zone = zone or (position and zone_at(position))
    else:
        clock_zone = _zone_name(row["clock_timezone"])
    return Deployment(folder, site, position, zone, clock_timezone=clock_zone)


def _position(row: dict[str, str]) -> Position | None:
    if bool(row["latitude"]) != bool(row["longitude"]):
        raise ValueError("give both a latitude and a longitude, or neither")
    if row["latitude"]:
        position = parse_degrees(row["latitude"], "latitude"), parse_degrees(row["longitude"], "longitude")
    elif row["position"]:
        position = parse_position(row["position"])
    else:
        return None
    if not any(position):
        log.warning("The position 0, 0 of %s is not used, as it stands for an unknown one", row["folder"])
    return position if any(position) else None


def _zone_name(cell: str) -> str | None:
    """Read a zone or an offset, which a spreadsheet may save as hours, such as 5.5, or as a time such as 05:30:00."""
    cell = cell.replace("−", "-")
    if re.fullmatch(r"[+-]?\d\d?(?:[.,](?:0+|50*|750*))?", cell):
        hours, minutes = divmod(abs(round(60 * float(cell.replace(",", ".")))), 60)
        cell = f"UTC{'-' if cell[0] == '-' else '+'}{hours}" + (f":{minutes}" if minutes else "")
    elif clock := re.fullmatch(r"([+-]?)(\d\d?:\d\d)(?::00)?", cell):
        cell = f"UTC{clock[1] or '+'}{clock[2]}"
    elif re.fullmatch(r"[+-]?\d{3}", cell):
        raise ValueError(
            f"the offset {cell} could be minutes, or hours and minutes; give it in hours, such as -5 or 5.5"
        )
    parse_timezone(cell or None)
    return cell or None


def _periods(settings: dict[int, dict[str, str]], path: PathLike) -> dict[tuple[int, str], str]:
    """Read each line's start and end. An end without a time of day includes that day."""
    cells = {(line, side): row[side] for line, row in settings.items() for side in ("start", "end") if row[side]}
    places = {(line, side): f"{path} line {line}: the {side}" for line, side in cells}
    periods = {}
    for (line, side), moment in parse_dates(cells, places).items():
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment, time()) + timedelta(days=side == "end" and moment.year < 9999)
        periods[line, side] = moment.isoformat()
    return periods


def _with_ends(rows: dict[int, Deployment]) -> dict[int, Deployment]:
    """Let a deployment without an end last until its folder's next one starts."""
    starts = sorted(row.start for row in rows.values() if row.start)
    return {
        line: row._replace(end=next((start for start in starts if start > row.start), None))
        if row.start and not row.end
        else row
        for line, row in rows.items()
    }


def _check_periods(rows: dict[int, Deployment], path: PathLike) -> None:
    """Refuse rows of one folder that contradict each other. They may share the day on which the recorder moved."""
    for line, row in rows.items():
        if row.period[1] <= row.period[0]:
            raise LabelError(f"{path} line {line}: the deployment ends before it starts")
    for (earlier_line, earlier), (line, row) in combinations(rows.items(), 2):
        starts, ends = zip(earlier.period, row.period, strict=True)
        if min(ends) - max(starts) > timedelta(days=1) and not row.agrees_with(earlier):
            raise LabelError(
                f"{path} line {line}: line {earlier_line} says something else about the folder {row.folder} at the same"
                " time; if the recorder moved, give each row a start_date and an end_date that do not overlap"
            )


def deployments_by_folder(folders: Collection[str], deployments: Sequence[Deployment]) -> dict[str, list[Deployment]]:
    """Find for each folder the rows that name it, or else the nearest folder above it."""
    rows: dict[tuple[str, ...], list[Deployment]] = defaultdict(list)
    for row in deployments:
        rows[Path(row.folder).parts].append(row)

    def nearest(folder: str) -> list[Deployment]:
        parts = Path(folder).parts if rows else ()
        stretches = (parts[first:stop] for stop in range(len(parts), 0, -1) for first in range(stop))
        return next((rows[stretch] for stretch in stretches if stretch in rows), [])

    return {folder: nearest(folder) for folder in folders}


def site_covariates(deployments: Sequence[Deployment]) -> dict[str, dict[str, str]]:
    """Give each site's values in the table's other columns, or "" where the site's rows disagree."""
    sites: dict[str, dict[str, str]] = {}
    for row in deployments:
        for name, value in row.covariates:
            if sites.setdefault(row.site, {}).setdefault(name, value) != value:
                sites[row.site][name] = ""
    return sites
