"""Which of BirdNET's species are possible: those on a list, or those that its range model expects."""

import difflib
import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from dunnock.audio.metadata import Metadata
from dunnock.errors import UsageError
from dunnock.files import PathLike
from dunnock.taxa.labels import common_name, scientific_name

if TYPE_CHECKING:
    from dunnock.model.model import Model

log = logging.getLogger(__name__)

Species: TypeAlias = PathLike | Iterable[str]

WORLDWIDE = "The place is not known, so every species of the world is possible; give --lat and --lon, or --species"
WEEKS = 48
MOST_NAMES = 50_000
_LEAST_OCCURRENCE = 0.03  # as in BirdNET-Analyzer
_MOST_MISSING_NAMES_CHECKED = 20


class Limits(NamedTuple):
    """What limits a ready-made model's species: the arguments of `Model.limited`."""

    lat: float | None = None
    lon: float | None = None
    week: int | None = None
    species: tuple[str, ...] | None = None

    def completed(self, recording: Metadata) -> "Limits":
        """With the recording's own position and week where none was given. What would change nothing is left out."""
        lat, lon = (recording.latitude, recording.longitude) if self.lat is None else (self.lat, self.lon)
        if self.species is not None or lat is None:
            return Limits(species=self.species)
        return Limits(lat, lon, self.week or (week_of(recording.start) if recording.start else None))


def limit_by_recording(
    model: "Model", lat: float | None, lon: float | None, week: int | None, species: Species | None
) -> Callable[[Metadata], "Model"]:
    """From what a recording states, the model under these limits and its own place and week."""
    given = model.limited(lat, lon, week, species)
    if not given.keeps_species or species is not None:
        return lambda recording: given
    unplaced = count()

    def limited(recording: Metadata) -> "Model":
        own = model.limited(*Limits(lat, lon, week).completed(recording))
        if len(own.possible_classes) == len(model.classes) and next(unplaced) == 0:
            log.info(WORLDWIDE)
        return own

    return limited


def week_of(day: date) -> int:
    """BirdNET's weeks, four to a month."""
    return 4 * (day.month - 1) + min(4, (day.day + 6) // 7)


def check_place(lat: float | None, lon: float | None, week: int | None) -> None:
    if (lat is None) != (lon is None):
        raise UsageError("give both --lat and --lon")
    if lat is not None and lon is not None and not (abs(lat) <= 90 and abs(lon) <= 180):
        raise UsageError(f"expected a latitude from -90 to 90 and a longitude from -180 to 180, got {lat:g}, {lon:g}")
    if week is not None and week not in range(1, WEEKS + 1):
        raise UsageError(f"expected a week from 1 to {WEEKS}, with four in each month, got {week}")


@lru_cache(maxsize=256)
def unlikely_species(version: str, lat: float, lon: float, week: int | None) -> frozenset[str]:
    """The scientific names that the range model knows and does not expect there, in that week or in any."""
    from dunnock.describe.birdnet import files, networks

    # Version 2.4 has a week of its own for the whole year.
    weeks = [week] if week else [-1] if version == "2.4" else range(1, WEEKS + 1)
    occurrence = networks.occurrence(version, np.array([[lat, lon, each] for each in weeks])).max(axis=0)
    is_unlikely = occurrence < min(_LEAST_OCCURRENCE, float(occurrence.max()))
    labels = files.range_model(version).labels
    return frozenset(labels[index].partition("_")[0] for index in np.flatnonzero(is_unlikely))


def read_species(path: PathLike) -> list[str]:
    """One name on each line. A spreadsheet's quotes and empty cells are dropped."""
    # Imported here, since they need pandas, which a survey's workers do without.
    from dunnock.labels.columns import tidy_label
    from dunnock.labels.sheets.text import read_utf8

    lines = (tidy_label(line).strip('\t,;" ') for line in read_utf8(Path(path)).decode().splitlines())
    return [line for line in lines if line and not line.startswith("#")]


class NameIndex:
    """Finds labels by their whole, scientific or common name, whatever the letter case and punctuation."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, label in enumerate(labels):
            for key in {_key(label), _key(scientific_name(label)), _key(common_name(label))} - {""}:
                self._places[key].append(place)

    def find(self, name: str) -> list[int]:
        """A label in BirdNET's form may have its common name in another language."""
        return self._places.get(_key(name)) or self._places.get(_key(scientific_name(name))) or []

    def listed(self, species: Species) -> list[int]:
        """A name that is nearly a known one is refused, as a slip would silently lose a species."""
        is_file = isinstance(species, str | os.PathLike)
        names = read_species(species) if isinstance(species, str | os.PathLike) else list(species)
        source = str(species) if is_file else "the species list"
        if len(names) > MOST_NAMES:
            raise UsageError(f"{source} has {len(names):,} names; the limit is {MOST_NAMES:,}")
        missing = [name for name in names if not self.find(name)]
        for name in missing[:_MOST_MISSING_NAMES_CHECKED]:
            for near in difflib.get_close_matches(_key(name), self._places, n=1, cutoff=0.88):
                meant = self._labels[self._places[near][0]]
                raise UsageError(f"{source}: the model does not know {name!r}. Write {meant!r} if you mean that")
        if len(missing) == len(names):
            example = f", such as {missing[0]!r}" if missing else ""
            raise UsageError(f"{source} has no name that the model knows{example}; expected one name on each line")
        if missing:
            log.warning("%s: the model does not know, and so cannot find: %s", source, "; ".join(missing))
        return sorted({place for name in names for place in self.find(name)})


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold().replace("grey", "gray"))
