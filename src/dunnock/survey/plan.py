"""Comparing the inputs with the journal, to find what is left to do."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from dunnock.errors import UsageError
from dunnock.survey.journal import Entry, Journal
from dunnock.survey.workers.jobs import Job, Part, fingerprint
from dunnock.survey.workers.model_copy import ModelCopy

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Pending:
    """A file with work left. `name` leads to it from the survey's folder; `id` and `parts` come with its first look."""

    path: str
    name: str
    size: int
    mtime_ns: int
    id: int | None = None
    parts: int | None = None
    done: dict[int, Part] = field(default_factory=dict)

    def jobs(self) -> list[Job]:
        return [Job(self.path, part, self.parts) for part in range(self.parts or 1) if part not in self.done]

    @property
    def job_bytes(self) -> float:
        return self.size / (self.parts or 1)


@dataclass(frozen=True)
class Plan:
    folder: Path
    inputs: frozenset[str]
    pending: list[Pending]


def claim(journal: Journal, model: ModelCopy, channel: int | None) -> None:
    """Tie the folder to what decides its guesses, or refuse if it holds guesses made otherwise."""
    wanted = {"model": model.name, "sha256": model.digest(), "channel": channel}
    held = journal.get("analysis")
    if not journal.has_results():
        journal.set("analysis", wanted)
    elif held["sha256"] != wanted["sha256"]:
        raise UsageError(
            f"{journal.folder} holds the results of another model ({held['model']} as it was then); "
            "choose another folder, so that the two are not mixed"
        )
    elif held["channel"] != channel:
        option = "without --channel" if held["channel"] is None else f"with --channel {held['channel']}"
        raise UsageError(f"{journal.folder} holds results made {option}; do the same, or choose another folder")


def make_plan(journal: Journal, files: Iterable[Path]) -> Plan:
    """New, changed and failed files are analysed; unfinished ones continue; all others stay as they are."""
    entries = {entry.path: entry for entry in journal.entries()}
    inputs = {found.name: found for found in _describe(files, journal.folder)}
    others = [entries.pop(name) for name in entries.keys() - inputs.keys()]
    entries |= _settle(journal, others, [found for name, found in inputs.items() if name not in entries])
    pending, changed = [], 0
    for name, found in inputs.items():
        entry = entries.get(name)
        if entry is None or entry.status == "failed":
            pending.append(found)
        elif found.size >= 0 and (entry.size, entry.mtime_ns) != (found.size, found.mtime_ns):
            changed += 1
            pending.append(found)
        elif entry.status is None:
            found.id, found.parts, found.done = entry.id, entry.parts, journal.parts(entry.id)
            pending.append(found)
    if changed:
        log.warning("Changed since their analysis, so their rows will be replaced: %s", count_files(changed))
    if pending and len(pending) < len(inputs):
        log.info("Continuing: %s already done, %d to do", count_files(len(inputs) - len(pending)), len(pending))
    if pending:
        journal.set("tables", None)
    journal.commit()
    return Plan(journal.folder, frozenset(inputs), pending)


def count_files(count: int) -> str:
    return f"{count:,} file{'s' * (count != 1)}"


def _describe(files: Iterable[Path], folder: Path) -> Iterator[Pending]:
    @cache
    def locate(parent: str) -> tuple[str, str]:
        # Links to folders are followed, so that one file has one name; its own name stays, as it may hold the time.
        real = os.path.realpath(parent)
        try:
            way = Path(os.path.relpath(real, folder)).as_posix()
        except ValueError:  # On another Windows drive.
            way = Path(real).as_posix()
        return real.rstrip(os.sep) + os.sep, "" if way == "." else way.rstrip("/") + "/"

    for file in files:
        parent, name = os.path.split(file)
        real, way = locate(parent)
        try:
            status = file.stat()
        except OSError:
            yield Pending(real + name, way + name, -1, 0)
        else:
            yield Pending(real + name, way + name, status.st_size, status.st_mtime_ns)


def _settle(journal: Journal, others: list[Entry], new: list[Pending]) -> dict[str, Entry]:
    """Deal with journalled files that are not among the inputs, and return those that turn up under a new name.

    A recording that moved, or whose disk is mounted elsewhere, would otherwise be counted twice.
    """
    gone: dict[tuple[str, int], dict[bytes | None, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    kept = 0
    for entry in sorted(others, key=lambda entry: entry.path, reverse=True):
        there = os.path.lexists(journal.folder / entry.path)
        if not there and entry.status == "failed":
            journal.forget(entry.path)
            journal.set("tables", None)
            continue
        kept += entry.status is not None
        if not there:
            gone[Path(entry.path).name, entry.size][entry.fingerprint].append(entry)
    moved = {}
    for found in new if gone else []:
        if (alike := gone.get((Path(found.name).name, found.size))) and found.size > 0:
            with suppress(OSError, IndexError):
                moved[found.name] = entry = alike[fingerprint(found.path)].pop()
                journal.move(entry.id, found.name)
                kept -= entry.status is not None
    if moved:
        journal.set("tables", None)
        log.info("Found in a new place: %s", count_files(len(moved)))
    if kept:
        log.info("Kept in the tables, though not among these inputs: %s analysed earlier", count_files(kept))
    return moved
