"""Where each folder of recordings was made."""

import logging
import os
from collections.abc import Collection, Sequence
from math import isnan
from pathlib import Path
from typing import NamedTuple

from dunnock.audio.metadata import parse_timezone
from dunnock.errors import LabelError, UsageError
from dunnock.files import PathLike
from dunnock.labels.sheets.tables import read_table

log = logging.getLogger(__name__)

_ALIASES = {
    **dict.fromkeys(("path", "directory", "dir"), "folder"),
    **dict.fromkeys(("site_name", "site_id", "location"), "site"),
    **dict.fromkeys(("lon", "long", "lng"), "longitude"),
    **dict.fromkeys(("time_zone", "zone", "tz"), "timezone"),
    "lat": "latitude",
}


class Deployment(NamedTuple):
    """`folder` is a real path if it was found from the table, and otherwise how such a path must end."""

    folder: str = ""
    site: str = ""
    position: tuple[float, float] | None = None
    timezone: str | None = None


def read_deployments(path: PathLike) -> list[Deployment]:
    """A table of `folder` and any of `site`, `latitude`, `longitude` and `timezone`."""
    table = read_table(
        path, ["folder"], numeric=["latitude", "longitude"], optional=["site", "timezone"], aliases=_ALIASES
    )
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
            parse_timezone(zone := row.get("timezone") or None)
        except UsageError as error:
            raise LabelError(f"{where}: {error}") from None
        written = Path(row["folder"].replace("\\", "/"))
        beside = Path(path).parent / written
        folder = os.path.realpath(beside) if os.path.isdir(beside) else str(written)  # noqa: PTH112
        site = row.get("site") or Path(folder).name
        deployment = Deployment(folder, site, None if unplaced else (north, east), zone)
        if found.setdefault(folder, deployment) != deployment:
            raise LabelError(f"{where}: an earlier line says something else about the folder {row['folder']}")
    return list(found.values())


def assign_deployments(folders: Collection[str], deployments: Sequence[Deployment]) -> dict[str, Deployment]:
    """For each folder, the row that names it or the nearest folder above it; an empty row if there is none."""
    rows = {Path(row.folder).parts: row for row in deployments}

    def nearest(folder: str) -> Deployment:
        parts = Path(folder).parts if rows else ()
        stretches = (parts[first:stop] for stop in range(len(parts), 0, -1) for first in range(stop))
        return next((rows[stretch] for stretch in stretches if stretch in rows), Deployment())

    assigned = {folder: nearest(folder) for folder in folders}
    if deployments and (missed := sorted(folder for folder, row in assigned.items() if not row.folder)):
        log.warning("Folders that the deployments table leaves out: %d, such as %s", len(missed), missed[0])
    return assigned
