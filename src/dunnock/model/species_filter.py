"""Which of a ready-made model's species to name: those on a list, or those that are likely at a place in a week."""

import logging
import os
from collections.abc import Iterable
from datetime import date, datetime
from pathlib import Path
from typing import NamedTuple, TypeAlias

from dunnock.audio.recorders.metadata import Metadata
from dunnock.audio.recorders.timestamps import clock_doubt
from dunnock.errors import UsageError
from dunnock.files import PathLike

log = logging.getLogger(__name__)

Species: TypeAlias = PathLike | Iterable[str]

WORLDWIDE = "The place is not known, so every species of the world is possible; give --lat and --lon, or --species"
WEEKS = 48


class SpeciesFilter(NamedTuple):
    """The arguments of `Model.limited`, with the species under the model's own labels."""

    lat: float | None = None
    lon: float | None = None
    week: int | None = None
    species: tuple[str, ...] | None = None
    also: tuple[str, ...] | None = None

    def completed(self, recording: Metadata, path: PathLike = "") -> "SpeciesFilter":
        """Add the recording's own position and week where none was given, and drop what would change nothing."""
        lat, lon = (recording.latitude, recording.longitude) if self.lat is None else (self.lat, self.lon)
        if self.species is not None:
            return SpeciesFilter(species=self.species, also=self.also)
        if lat is None:
            return SpeciesFilter()
        return SpeciesFilter(lat, lon, self.week or recorded_week(recording.start, path), also=self.also)


def recorded_week(start: datetime | None, path: PathLike = "") -> int | None:
    """Return a recording's week, or None if its clock is in doubt. A wrong week would rule out seasonal birds."""
    return week_of(start) if start and not clock_doubt(start, Path(path).stem) else None


def week_of(day: date) -> int:
    """Return a day's week as BirdNET counts them, four to a month."""
    return 4 * (day.month - 1) + min(4, (day.day + 6) // 7)


def check_place(lat: float | None, lon: float | None, week: int | None) -> None:
    if (lat is None) != (lon is None):
        raise UsageError("give both --lat and --lon")
    if lat is not None and lon is not None and not (abs(lat) <= 90 and abs(lon) <= 180):
        raise UsageError(f"expected a latitude from -90 to 90 and a longitude from -180 to 180, got {lat:g}, {lon:g}")
    if week is not None and week not in range(1, WEEKS + 1):
        raise UsageError(f"expected a week from 1 to {WEEKS}, with four in each month, got {week}")


def listed_names(species: Species) -> tuple[list[str], str]:
    """Return the names in a list, or in a file with one on each line, and what messages call their source."""
    if not isinstance(species, str | os.PathLike):
        return list(species), "the species list"
    # Imported here, since they need pandas, which a survey's workers do without.
    from dunnock.labels.columns import tidy_label
    from dunnock.labels.sheets.text import read_utf8

    lines = read_utf8(Path(species)).decode().splitlines()
    names = (tidy_label(line).strip('\t,;" ') for line in lines)  # A spreadsheet adds quotes and empty cells.
    return [name for name in names if name and not name.startswith("#")], str(species)
