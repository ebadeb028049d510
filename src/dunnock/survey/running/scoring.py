"""New predictions from kept descriptions. This is quick enough to need no workers: threads of this process do it."""

import logging
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import chain, groupby
from operator import itemgetter

from dunnock.model.model import Model
from dunnock.model.species_filter import SpeciesFilter
from dunnock.parallel import map_threads
from dunnock.progress import track
from dunnock.store.descriptions.files import DamagedDescriptions, DescriptionStore, Rows
from dunnock.store.journal import Entry, Journal
from dunnock.store.predictions import pack_predictions
from dunnock.survey.filters import filter_key, limited

log = logging.getLogger(__name__)


def score_kept(
    journal: Journal,
    model: Model,
    stores: Sequence[DescriptionStore],
    files: Sequence[tuple[Entry, SpeciesFilter | None]],
) -> list[tuple[Entry, SpeciesFilter | None]]:
    """Replace these files' predictions, and give the files whose descriptions turn out to be damaged.

    Chunks are scored one by one, as in an analysis, so the results are the same.
    """
    left = {entry.path: (entry, species_filter) for entry, species_filter in files}
    filter_of = {name: species_filter for name, (_, species_filter) in left.items()}
    model_for = lru_cache(partial(limited, model))

    def score(rows: Rows) -> list[tuple[str, bytes]]:
        by_file = groupby(rows.heard(), itemgetter(0))
        return [
            (name, pack_predictions([model_for(filter_of[name]).guess_heard(chunk) for _, chunk in chunks]))
            for name, chunks in by_file
        ]

    def record(name: str, predictions: list[bytes]) -> None:
        entry, species_filter = left.pop(name)
        journal.replace_predictions(
            entry._replace(limits=filter_key(species_filter)).with_rate_checked(model.check_rate), predictions
        )
        journal.commit_at_intervals()

    def score_store(store: DescriptionStore) -> None:
        kept = {name: entry.sound for name, (entry, _) in left.items() if entry.sound in store.sounds}
        scored = groupby(chain.from_iterable(map_threads(score, store.read(kept))), itemgetter(0))
        try:
            for name, pieces in track(scored, "Scoring", total=len(kept)):
                record(name, [packed for _, packed in pieces])
        except DamagedDescriptions as error:
            log.warning("%s is damaged, so its recordings are read again", error.path)
            store.discard(error.path)
            return score_store(store)
        for name in kept.keys() & left.keys():  # Nothing was found in them.
            record(name, [pack_predictions([])])
        return None

    for store in stores:
        score_store(store)
    journal.commit()
    return list(left.values())
