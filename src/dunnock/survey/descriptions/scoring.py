"""New guesses from kept descriptions. This is quick enough to need no workers: threads of this process do it."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import chain, groupby
from operator import itemgetter

from dunnock.model.model import Model
from dunnock.model.species_filter import SpeciesFilter
from dunnock.parallel import map_threads
from dunnock.progress import track
from dunnock.survey.descriptions.store import DescriptionStore, Rows
from dunnock.survey.journal import Entry, Journal
from dunnock.survey.running.limits import limited, limits_key
from dunnock.survey.workers.analyser import pack


def score_kept(
    journal: Journal,
    model: Model,
    stores: Sequence[DescriptionStore],
    files: Sequence[tuple[Entry, SpeciesFilter | None]],
) -> None:
    """Replace these files' guesses. Chunks are scored one by one, as in an analysis, so the results are the same."""
    left = {entry.path: (entry, limits) for entry, limits in files}
    limits_of = {name: limits for name, (_, limits) in left.items()}
    model_for = lru_cache(partial(limited, model))

    def score(rows: Rows) -> list[tuple[str, bytes]]:
        by_file = groupby(rows.heard(), itemgetter(0))
        return [
            (name, pack([model_for(limits_of[name]).guess_heard(heard) for _, heard in chunks]))
            for name, chunks in by_file
        ]

    def record(name: str, guesses: list[bytes]) -> None:
        entry, limits = left.pop(name)
        journal.replace_guesses(entry._replace(limits=limits_key(limits)).judged(model.check_rate), guesses)
        journal.commit_at_intervals()

    for store in stores:
        kept = {name: entry.sound for name, (entry, _) in left.items() if entry.sound in store.sounds}
        scored = groupby(chain.from_iterable(map_threads(score, store.read(kept))), itemgetter(0))
        for name, pieces in track(scored, "Scoring", total=len(kept)):
            record(name, [packed for _, packed in pieces])
        for name in kept.keys() & left.keys():  # Nothing was heard in them.
            record(name, [pack([])])
    journal.commit()
