"""Each recording's place and week, which limit a ready-made model to the species that are likely there."""

import hashlib
import json
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

from dunnock.audio.metadata import Metadata
from dunnock.model.model import Model
from dunnock.model.species_filter import SpeciesFilter
from dunnock.survey.journal import Entry, Journal
from dunnock.survey.workers.jobs import FileInfo


def completed(limits: SpeciesFilter | None, stated: FileInfo | Entry) -> SpeciesFilter | None:
    """`SpeciesFilter.completed`, from what the journal holds of a recording."""
    if limits is None:
        return None
    start = datetime.fromisoformat(stated.start) if stated.start else None
    return limits.completed(Metadata(start, stated.latitude, stated.longitude))


@lru_cache
def limits_key(limits: SpeciesFilter | None) -> str:
    """As the journal notes the limits that a file's guesses were made under; "" for none."""
    is_limited = limits is not None and (limits.species or limits.lat is not None)
    return hashlib.blake2b(json.dumps(limits).encode(), digest_size=8).hexdigest() if is_limited else ""


def note_limits(journal: Journal, used: Iterable[SpeciesFilter | None]) -> None:
    """Remember what the keys of the journal's recordings stand for."""
    known = noted_limits(journal) | {limits_key(limits): limits for limits in used if limits}
    keys = {entry.limits for entry in journal.entries()}
    journal.set("limits", {key: limits for key, limits in known.items() if key and key in keys})


def noted_limits(journal: Journal) -> dict[str, SpeciesFilter]:
    noted = journal.get("limits") or {}
    return {key: SpeciesFilter(*row[:3], *(names and tuple(names) for names in row[3:])) for key, row in noted.items()}


def limited(model: Model, limits: SpeciesFilter | None) -> Model:
    return model.limited(*limits) if limits and limits_key(limits) else model
