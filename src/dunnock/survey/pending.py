"""Comparing the inputs with the journal, to find what is left to do."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from dunnock.survey.journal import Entry, Journal
from dunnock.survey.workers.jobs import Job, Part, fingerprint

log = logging.getLogger(__name__)


@dataclass(slots=True)
class InputFile:
    """A recording that a run was given, and how far its analysis has come.

    `path` is absolute, and `name` leads to it from the survey's folder. `size` is −1 if it cannot be reached.
    `id`, which is the journal's, and `parts` are known once it has been inspected.
    """

    path: str
    name: str
    size: int = -1
    mtime_ns: int = 0
    id: int | None = None
    parts: int | None = None
    done: dict[int, Part] = field(default_factory=dict)

    def jobs(self) -> list[Job]:
        return [Job(self.path, part, self.parts) for part in range(self.parts or 1) if part not in self.done]

    @property
    def job_bytes(self) -> float:
        return self.size / (self.parts or 1)


def list_inputs(paths: Iterable[Path], folder: Path) -> dict[str, InputFile]:
    """The recordings by their names, for the survey in `folder`."""

    @cache
    def prefixes(parent: str) -> tuple[str, str]:
        # Links to folders are followed, so that one file has one name; its own name stays, as it may hold the time.
        real = os.path.realpath(parent)
        try:
            relative = Path(os.path.relpath(real, folder)).as_posix()
        except ValueError:  # On another Windows drive.
            relative = Path(real).as_posix()
        return real.rstrip(os.sep) + os.sep, "" if relative == "." else relative.rstrip("/") + "/"

    inputs = {}
    for path in paths:
        parent, name = os.path.split(path)
        absolute, relative = prefixes(parent)
        inputs[relative + name] = file = InputFile(absolute + name, relative + name)
        with suppress(OSError):
            status = path.stat()
            file.size, file.mtime_ns = status.st_size, status.st_mtime_ns
    return inputs


def find_pending(journal: Journal, inputs: Mapping[str, InputFile]) -> list[InputFile]:
    """The inputs that are new, changed, failed or unfinished. Only the unfinished keep what was done."""
    entries = _update_entries(journal, inputs)
    pending, changed = [], 0
    for name, file in inputs.items():
        entry = entries.get(name)
        if entry is None or entry.status == "failed":
            pending.append(file)
        elif file.size >= 0 and (entry.size, entry.mtime_ns) != (file.size, file.mtime_ns):
            changed += 1
            pending.append(file)
        elif entry.status is None:
            file.id, file.parts, file.done = entry.id, entry.parts, journal.parts(entry.id)
            pending.append(file)
    if changed:
        log.warning("Changed since their analysis, so their rows will be replaced: %s", count_files(changed))
    if pending and len(pending) < len(inputs):
        log.info("Continuing: %s already done, %d to do", count_files(len(inputs) - len(pending)), len(pending))
    if pending:
        journal.mark_tables_stale()
    journal.commit()
    return pending


def count_files(count: int) -> str:
    return f"{count:,} file{'s' * (count != 1)}"


def _update_entries(journal: Journal, inputs: Mapping[str, InputFile]) -> dict[str, Entry]:
    """The journal's entries by name, once those of moved files are renamed and those of deleted failures dropped."""
    entries = {entry.path: entry for entry in journal.entries()}
    gone = []
    for name in sorted(entries.keys() - inputs.keys()):
        if not os.path.lexists(journal.folder / name):
            if entries[name].status == "failed":
                journal.forget(entries.pop(name).path)
                journal.mark_tables_stale()
            else:
                gone.append(entries[name])
    moved = _match_moved(gone, [file for name, file in inputs.items() if name not in entries])
    for name, entry in moved.items():
        journal.move(entry.id, name)
        entries[name] = entries.pop(entry.path)
    if moved:
        journal.mark_tables_stale()
        log.info("Found in a new place: %s", count_files(len(moved)))
    if kept := sum(entry.status is not None for name, entry in entries.items() if name not in inputs):
        log.info("Kept in the tables, though not among these inputs: %s analysed earlier", count_files(kept))
    return entries


def _match_moved(gone: list[Entry], new: list[InputFile]) -> dict[str, Entry]:
    """The entry that each new file had before it moved, or its disk was mounted elsewhere. It would count twice."""
    by_name_and_size: dict[tuple[str, int], dict[bytes | None, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    # Reversed, so that files that are all alike are paired in order.
    for entry in reversed(gone):
        by_name_and_size[Path(entry.path).name, entry.size][entry.fingerprint].append(entry)
    moved = {}
    for file in new if gone else []:
        by_fingerprint = by_name_and_size.get((Path(file.name).name, file.size))
        if by_fingerprint and file.size > 0:
            with suppress(OSError):
                if same := by_fingerprint[fingerprint(file.path)]:
                    moved[file.name] = same.pop()
    return moved
