"""Each recording's species filter, from its place and week, the options, and what reviewers confirmed at its site."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from dunnock.audio.recorders.metadata import Metadata
from dunnock.model.model import Model
from dunnock.model.species_filter import SpeciesFilter
from dunnock.store.journal import Journal

if TYPE_CHECKING:
    from dunnock.survey.places.placing import Place


def filters_by_path(
    model: Model, given: SpeciesFilter, places: Mapping[str, "Place"], confirmed: Iterable[tuple[str, str]]
) -> dict[str, SpeciesFilter]:
    """Complete the filter for each recording. `confirmed` are pairs of a recording and a label that it surely holds.

    A species that was confirmed where it was ruled out is looked for in all the recordings of that site.
    """
    filters = {
        path: given.completed(Metadata(place.start, *(place.position or (None, None))), path)
        for path, place in places.items()
    }
    classes, possible = set(model.classes), lru_cache(lambda each: set(limited(model, each).possible_classes))
    sought, labels_at = defaultdict(set), defaultdict(set)
    for path, label in confirmed:
        if path in places and label in classes:
            labels_at[places[path].site].add(label)
    for path, own in filters.items():
        if own.lat is not None and labels_at[places[path].site]:
            sought[path] = labels_at[places[path].site] - possible(own)
    return filters | {
        path: filters[path]._replace(also=tuple(sorted({*labels, *(given.also or ())})))
        for path, labels in sought.items()
        if labels
    }


@lru_cache
def filter_key(species_filter: SpeciesFilter | None) -> str:
    """Give the key under which the journal notes a species filter, or "" if it rules nothing out."""
    is_limited = species_filter is not None and (species_filter.species or species_filter.lat is not None)
    return hashlib.blake2b(json.dumps(species_filter).encode(), digest_size=8).hexdigest() if is_limited else ""


def note_filters(journal: Journal, used: Iterable[SpeciesFilter]) -> None:
    """Store the filter behind each key: for those that are in use, and those that are about to be."""
    keys = {entry.limits for entry in journal.entries()}
    kept = {key: each for key, each in noted_filters(journal).items() if key in keys}
    journal.set("limits", kept | {filter_key(each): each for each in used if filter_key(each)})


def noted_filters(journal: Journal) -> dict[str, SpeciesFilter]:
    noted = journal.get("limits") or {}
    return {  # Earlier releases stored no `also`.
        key: SpeciesFilter(lat, lon, week, *(names and tuple(names) for names in name_lists))
        for key, (lat, lon, week, *name_lists) in noted.items()
    }


def limited(model: Model, species_filter: SpeciesFilter | None) -> Model:
    return model.limited(*species_filter) if species_filter and filter_key(species_filter) else model
