"""What is left to do, once the journal knows where its recordings are."""

import logging
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from dunnock.errors import UsageError
from dunnock.model.species_filter import SpeciesFilter
from dunnock.store.journal import Entry, Journal, printable
from dunnock.survey.filters import filter_key
from dunnock.survey.identity.inputs import InputFile, count_files
from dunnock.survey.workers.jobs import Unfinished

log = logging.getLogger(__name__)


class Pending(NamedTuple):
    to_analyse: list[Unfinished]
    to_score: list[tuple[Entry, SpeciesFilter | None]]


def find_pending(
    journal: Journal,
    files: Mapping[str, InputFile],
    inputs: Collection[str],
    absent: Collection[str],
    filter_of: Callable[[InputFile], SpeciesFilter | None],
    is_described: Callable[[str], bool],
) -> Pending:
    """Find the inputs that are new, failed or unfinished, and recordings not scored with their species filter."""
    entries = {entry.path: entry for entry in journal.entries()}
    pending = Pending([], [])
    outdated, earlier, missing = 0, 0, 0
    for name, file in files.items():
        entry, is_input = entries.get(name), name in inputs
        if entry is None or entry.status == "failed":
            # An absent input without an entry has moved, unless it is a link that leads nowhere.
            if is_input and (name not in absent or (entry is None and Path(file.path).is_symlink())):
                pending.to_analyse.append(Unfinished(file, filter_of(file)))
            continue
        species_filter = filter_of(file)
        is_current = entry.limits == filter_key(species_filter)
        earlier += entry.status is not None and not is_input
        if entry.status is None:
            if is_input and is_current:
                done = journal.parts(entry.id)
                pending.to_analyse.append(Unfinished(file, species_filter, entry.id, entry.parts, done))
            elif is_input:
                pending.to_analyse.append(Unfinished(file, species_filter))
        elif is_current:
            continue
        elif is_described(entry.sound):
            pending.to_score.append((entry, species_filter))
        elif name in absent and entry.has_predictions:
            outdated += 1
        else:
            pending.to_analyse.append(Unfinished(file, species_filter))
            missing += name in absent
    if files and len(absent) == len(files) and missing == sum(each.status != "failed" for each in entries.values()):
        example = printable(next(iter(files.values())).path)
        raise UsageError(f"the survey's recordings are needed, and none can be found; one was {example}")
    if earlier:
        log.info("Kept in the tables, though not among these inputs: %s analysed earlier", count_files(earlier))
    if outdated:
        log.warning(
            "Left with their earlier place, week and species, as their sound is not here: %s", count_files(outdated)
        )
    left = len(pending.to_analyse)
    finished = len(inputs) - len(pending.to_score) - left
    if left and finished > 0:
        log.info("Continuing: %s already done, %d to do", count_files(finished), left)
    return pending
