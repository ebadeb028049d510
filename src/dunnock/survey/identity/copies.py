"""Counting each recording once, however many files hold it or have held it."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from datetime import datetime
from itertools import product
from pathlib import Path, PurePath

import numpy as np

from dunnock.arrays import Floats
from dunnock.audio.identity import is_lossy
from dunnock.store.journal import Entry, Journal, absolute
from dunnock.store.predictions import unpack_predictions
from dunnock.survey.identity.inputs import InputFile, count_files
from dunnock.survey.identity.recognition import identify_reviewed, with_stated_before
from dunnock.survey.places.deployments import Deployment
from dunnock.survey.places.placing import place_recordings

log = logging.getLogger(__name__)

_CODEC_PADDING_S = 0.2
_BACKUP = re.compile(r"back.?up|\bbak\b|\bold\b|copy|copies|archive")
# What file managers add to the name of a duplicate.
_COPY_MARK = re.compile(r"^copy of |[ _-]+copy(?: \(?\d+\)?)?$| ?\((?:\d+|copy)\)$", re.IGNORECASE)


def find_copies(
    entries: Sequence[Entry], home: Path, deployments: Sequence[Deployment], absent: Collection[str] = ()
) -> dict[str, str]:
    """Map the name of each file that is a copy to that of the file which counts in its place.

    Files of the same sound are copies unless they were made apart: they have other sites, or other names and clock
    times, or other names in one folder and no time. Two encodings of one recording are copies too.
    """
    groups, encodings = defaultdict(list), _encodings(entries)
    for entry in entries:
        groups[encodings.get(entry.path) or _content(entry)].append(entry)
    alike = [group for group in groups.values() if len(group) > 1]
    if not alike:
        return {}
    folders = {each.path: absolute(str(home), each.path.rpartition("/")[0]) for each in entries}
    paths = {each.path: absolute(str(home), each.path) for group in alike for each in group}
    places = place_recordings({paths[each.path]: each for group in alike for each in group}, deployments)
    sites = {name: "" if places[path].outside else places[path].deployment.site for name, path in paths.items()}
    recordings_in, alike_in = Counter(folders.values()), Counter(folders[name] for name in paths)
    sizes = _tree_sizes(recordings_in)

    def preference(entry: Entry) -> tuple[object, ...]:
        """Rank first the file that states most about time and place, then by disk, so that sites stay whole."""
        folder, is_zoned = folders[entry.path], entry.start and datetime.fromisoformat(entry.start).tzinfo
        unstated = not sites[entry.path], not entry.start, not is_zoned, entry.latitude is None
        return entry.path in absent, is_lossy(entry.path), unstated, sizes[folder], folder, len(entry.path), entry.path

    copies = {}
    for group in alike:
        group.sort(key=preference)
        counted: dict[str, list[Entry]] = defaultdict(list)
        for entry in group:
            site, keys = sites[entry.path], [_stem(entry), *filter(None, [entry.start])]
            candidates = [other for key in keys for other in counted[key]]
            if not entry.start and folders[entry.path] != folders[group[0].path]:
                candidates.append(group[0])
            candidates = [each for each in candidates if site in ("", sites[each.path])]
            # A test tone may lie at every site, and a site that holds nothing else must not vanish as a copy. A folder
            # that shares more than one file with another is its copy.
            folder = folders[entry.path]
            is_lone = alike_in[folder] == 1 and (not entry.start or recordings_in[folder] == 1)
            if is_lone and not site and entry.path not in absent:
                candidates = [each for each in candidates if not _are_at_two_sites(entry, each)]
            if original := next(iter(candidates), None):
                copies[entry.path] = original.path
            else:
                for key in keys:
                    counted[key].append(entry)
    return copies


def forget_old_paths(journal: Journal, absent: set[str], deployments: Sequence[Deployment]) -> None:
    """Drop the absent files whose recordings are here under another path. The other absent ones keep their results."""
    if absent:
        entries = _with_conversions(journal, [each for each in journal.entries() if each.status], absent)
        copies = find_copies(entries, journal.folder, deployments, absent)
        counted = [each for each in entries if each.path not in copies]
        succeeding = {other for name, other in copies.items() if name in absent}
        arrivals = [each for each in counted if each.is_new and each.path not in absent and each.path not in succeeding]
        renamed = _renamed([each for each in counted if each.path in absent], arrivals)
        by_path = {each.path: each for each in entries}
        for name in sorted(absent):
            original = copies.get(name, name)
            if original not in absent or original in renamed:
                if name in by_path and original not in absent:
                    by_path[original] = _inheriting(by_path[original], by_path[name])
                    journal.update(by_path[original])
                journal.displace(name)
    journal.drop_displaced()
    journal.clear_new()


def forget_recordings(journal: Journal, paths: Sequence[Path], inputs: dict[str, InputFile]) -> dict[str, InputFile]:
    """Take these files, and all below these folders, out of the survey, and give the inputs without them."""
    home, names = str(journal.folder), [entry.path for entry in journal.entries()]
    for path in paths:
        real = os.path.realpath(path) if path.is_dir() else os.path.join(os.path.realpath(path.parent), path.name)  # noqa: PTH118
        gone = {name for name in [*names, *inputs] if f"{absolute(home, name)}{os.sep}".startswith(real + os.sep)}
        if not gone:
            log.warning("There is nothing to forget at %s", path)
            continue
        for name in gone:
            journal.displace(name)
        inputs = {name: file for name, file in inputs.items() if name not in gone}
        advice = "; move it away, or the next run takes it in again" if path.exists() else ""
        log.info("Forgot %s at %s%s", count_files(len(gone)), path, advice)
    journal.drop_displaced()
    return inputs


def _inheriting(entry: Entry, gone: Entry) -> Entry:
    """Let a converted file keep what its original's header stated, and the decisions on the original's sound."""
    sounds = {gone.sound, *gone.former_sounds.split(), *entry.former_sounds.split()} - {entry.sound, ""}
    entry = entry._replace(former_sounds=" ".join(sorted(sounds)))
    return with_stated_before(entry, gone) if _stem(entry) == _stem(gone) else entry


def _encodings(entries: Sequence[Entry]) -> dict[str, Hashable]:
    """Map each file that is a lossy encoding of another to the content of that original.

    The two have the same length, and the same path up to the suffix. Lossless files with other samples are never
    copies.
    """
    namesakes = defaultdict(list)
    for entry in filter(_is_distinctive, entries):
        namesakes[entry.path.rpartition(".")[0]].append(entry)
    found = {}
    for group in (group for group in namesakes.values() if len(group) > 1):
        original = min(group, key=lambda entry: (is_lossy(entry.path), entry.path))
        for entry in group:
            if is_lossy(entry.path) and abs(entry.duration_s - original.duration_s) < _CODEC_PADDING_S:
                found[entry.path] = _content(original)
    return found


def _are_at_two_sites(entry: Entry, other: Entry) -> bool:
    """Tell whether files of one name are in folders that lie side by side, and are not a folder and its backup."""
    first, second = (PurePath(each.path).parent for each in (entry, other))
    names = [_COPY_MARK.sub("", folder.name).casefold() for folder in (first, second)]
    are_sites = first.parent == second.parent and names[0] != names[1] and not any(map(_BACKUP.search, names))
    return are_sites and _stem(entry) == _stem(other)


def _renamed(gone: Sequence[Entry], arrivals: Sequence[Entry]) -> set[str]:
    """Find the missing files that were renamed. They are not found as copies if the name gives another time or site."""
    waiting = defaultdict(list)
    for entry in reversed(arrivals):
        for key in _rename_keys(entry):
            waiting[key].append(entry.path)
    successors: dict[str, str] = {}
    taken = set()
    for choice, entry in product((0, -1), gone):  # Every file tries its best key before any tries its last.
        candidates = waiting[_rename_keys(entry)[choice]]
        while candidates and entry.path not in successors:
            if (candidate := candidates.pop()) not in taken:
                successors[entry.path] = candidate
                taken.add(candidate)
    return set(successors)


def _rename_keys(entry: Entry) -> list[tuple[Hashable, ...]]:
    """Give the keys that match a renamed file, best first: content and name, then content alone unless it is silent."""
    named = (_fingerprint_or_sound(entry), _stem(entry))
    return [named, named[:1]] if _is_distinctive(entry) else [named]


def _content(entry: Entry) -> Hashable:
    """Give a key that copies share. Silent files share a hash, so compare their names and their folders' names too."""
    if _is_distinctive(entry):
        return entry.sound
    return _fingerprint_or_sound(entry), _stem(entry), PurePath(entry.path).parent.name


def _fingerprint_or_sound(entry: Entry) -> Hashable:
    return entry.sound or (entry.size, entry.fingerprint or entry.path)


def _is_distinctive(entry: Entry) -> bool:
    return bool(entry.sound) and entry.effort_s > 0


def _stem(entry: Entry) -> str:
    name = entry.path.rpartition("/")[2]
    return _COPY_MARK.sub("", name.rpartition(".")[0] or name)


def _tree_sizes(counts: Counter[str]) -> dict[str, list[int]]:
    """Give each folder a sort key: minus the number of recordings under each folder on the way to it."""
    ancestors = {folder: [*reversed(PurePath(folder).parents), PurePath(folder)] for folder in counts}
    below = Counter[PurePath]()
    for folder, chain in ancestors.items():
        below.update(dict.fromkeys(chain, counts[folder]))
    return {folder: [-below[step] for step in chain] for folder, chain in ancestors.items()}


def _with_conversions(journal: Journal, entries: list[Entry], absent: set[str]) -> list[Entry]:
    """Give ids to format 1 entries whose files were converted before they had one, by name and predictions."""
    orphans = [each for each in entries if each.path in absent and each.has_predictions and not each.sound]
    arrivals = defaultdict(list)
    for entry in entries if orphans else ():
        if entry.is_new and entry.sound and entry.has_predictions:
            arrivals[_stem(entry), entry.duration_s].append(entry)
    found = {}
    for orphan in orphans:
        if same := _with_same_predictions(journal, orphan, arrivals[_stem(orphan), orphan.duration_s]):
            found[orphan.path] = orphan._replace(sound=same.sound, unheard=same.unheard)
            journal.update(found[orphan.path])
    if found:
        identify_reviewed(journal)
    return [found.get(entry.path, entry) for entry in entries]


def _with_same_predictions(journal: Journal, entry: Entry, others: Sequence[Entry]) -> Entry | None:
    def predictions(file: Entry) -> Floats:
        parts = map(unpack_predictions, journal.predictions(file.id))
        return np.vstack([np.empty((0, 6)), *(np.column_stack(part) for part in parts)])

    wanted, folder = predictions(entry), PurePath(entry.path).parent.name
    for other in sorted(others, key=lambda each: PurePath(each.path).parent.name != folder):
        found = predictions(other)
        is_evidence = len(wanted) or PurePath(other.path).parent.name == folder
        if is_evidence and found.shape == wanted.shape and np.allclose(found, wanted, atol=1e-3, equal_nan=True):
            return other
    return None
