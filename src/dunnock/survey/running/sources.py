"""Starting a survey from another: its recordings, its settings and its decisions, but not its predictions."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

from dunnock.store.decisions import carry_decisions
from dunnock.store.descriptions.files import DescriptionStore
from dunnock.store.journal import Entry, Journal, absolute, printable, read_journal
from dunnock.survey.folder import Survey
from dunnock.survey.identity.inputs import InputFile, list_inputs
from dunnock.survey.settings import Settings
from dunnock.survey.writing.tables import earlier_extras

log = logging.getLogger(__name__)


class Source(NamedTuple):
    """A survey given in place of recordings. `files` are by absolute path, and None where only results are known."""

    folder: Path
    files: dict[str, Entry | None]
    analysis: dict[str, Any]
    settings: Settings | None
    extras: set[str]


def read_source(survey: Survey) -> Source:
    with read_journal(survey.folder) as journal:
        files: dict[str, Entry | None] = {absolute(str(survey.folder), each.path): each for each in journal.entries()}
        analysis = journal.get("analysis") or survey.about
        files = files or dict.fromkeys(survey.files["file"])
        return Source(survey.folder, files, analysis, Settings.of(journal), earlier_extras(journal))


def adopt(journal: Journal, source: Source, channel: int | None) -> dict[str, InputFile]:
    """Add the source's recordings without their predictions, copy its decisions, and give its files as inputs."""
    inputs = list_inputs(source.files, journal.folder)
    if source.folder == journal.folder:
        return inputs
    own = {entry.path: entry for entry in journal.entries()}
    by_path = {file.path: file for file in inputs.values()}
    # What one channel holds says nothing of another.
    for path, entry in source.files.items() if source.analysis.get("channel") == channel else ():
        file = by_path.get(path) or next(iter(list_inputs([path], journal.folder).values()))
        held = own.get(file.name)
        if entry and entry.status and (held is None or (file.size < 0 and held.sound != entry.sound and entry.sound)):
            journal.add(entry._replace(path=file.name, limits=None, is_new=True))
    journal.commit()
    if carried := carry_decisions(source.folder, journal.folder):
        log.info("Carried over from %s: %d review decision(s)", printable(source.folder.name), carried)
    return inputs


def usable_descriptions(source: Source, hearing: str) -> DescriptionStore | None:
    store, name = DescriptionStore(source.folder), printable(source.folder.name)
    if store.hearing is None:
        log.info("%s keeps no descriptions, so the recordings are read", name)
    elif store.hearing != hearing:
        log.info("This model describes sound differently from the one that made %s, so the recordings are read", name)
    return store if store.hearing == hearing else None
