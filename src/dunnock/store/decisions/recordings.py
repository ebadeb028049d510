"""Finding the recording that a review decision was made on, which may have been moved, converted or replaced since."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from dunnock.audio.identity import Identity, holds, is_lossy
from dunnock.labels.paths import shared_length
from dunnock.store.database import connect, exists
from dunnock.store.layout import JOURNAL
from dunnock.store.results import Results, read_edition


class ReviewedFile(NamedTuple):
    """A recording as a decision stores it: its path from the decisions' folder, its absolute path and its content."""

    relative: str
    absolute: str
    identity: Identity

    def paths(self, folder: Path) -> tuple[str, str]:
        """Give both places where it may be, since the folder may have moved with its recordings or without them."""
        return os.path.normpath(folder / self.relative), self.absolute


class FileList:
    """A survey's recordings: each absolute path with its sound's id, which is "" where that is not known.

    `encodings` leads from the id of a recording's other encoding, such as the WAV behind an MP3, to its path.
    """

    def __init__(self, sounds: Mapping[str, str], encodings: Mapping[str, str] | None = None) -> None:
        self.sounds, self.encodings = sounds, encodings or {}

    def find(self, *paths: str) -> str | None:
        """Find the first of these paths that is listed, and give it as the list spells it."""
        listed = next((path for path in paths if path in self.sounds), None)
        return listed or next(filter(None, (self._by_real_path.get(os.path.realpath(path)) for path in paths)), None)

    def find_reviewed(self, file: ReviewedFile, folder: Path) -> str | None:
        """Find a reviewed recording by its sound id or, if either side lacks that, by its path."""
        paths, sound = file.paths(folder), file.identity.sound
        if same := self._by_sound.get(sound):
            return next((path for path in paths if self.sounds.get(path) == sound), None) or _nearest(same, paths[1])[0]
        listed = self.find(*paths)
        if listed is None and file.identity.fingerprint is None and not any(map(os.path.exists, paths)):
            # Format 1 followed recordings that moved under the same name, and left their decisions behind.
            nearest = _nearest(self._by_name.get(Path(file.absolute).name, []), file.absolute)
            return nearest[0] if len(nearest) == 1 else None
        return listed

    @cached_property
    def _by_real_path(self) -> dict[str, str]:
        return {os.path.realpath(path): path for path in self.sounds}

    @cached_property
    def _by_sound(self) -> dict[str, list[str]]:
        return _grouped((sound, path) for path, sound in self.sounds.items() if sound)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        return _grouped((Path(path).name, path) for path in self.sounds)


def survey_files(folder: Path) -> FileList | None:
    """List the recordings of the survey in a folder, or give None if it has no results."""
    if not exists(folder / JOURNAL):
        return None
    with connect(folder / JOURNAL) as connection:
        edition = read_edition(connection)
    return _read_files(folder, edition) if edition else None


@lru_cache(maxsize=2)
def _read_files(folder: Path, _edition: int) -> FileList:
    recordings = Results(folder).recordings
    files, others = recordings["file"].tolist(), recordings["other_sounds"].tolist()
    encodings = {sound: file for file, sounds in zip(files, others, strict=True) for sound in sounds.split()}
    return FileList(dict(zip(files, recordings["sound"].tolist(), strict=True)), encodings)


def locate(file: ReviewedFile, folder: Path, survey: FileList | None) -> str | None:
    """Find where a reviewed recording is now, or give None if other sound has taken its place.

    A survey's decisions follow its results, so they count even if the recordings are not at hand.
    """
    known = file.identity
    if survey and known.sound in survey.encodings:
        return survey.encodings[known.sound]
    if survey and (listed := survey.find_reviewed(file, folder)):
        if survey.sounds[listed] in ("", known.sound) or not (known.sound or known.fingerprint):
            return listed
        is_comparable = not known.sound or is_lossy(listed)
        return listed if is_comparable and holds(listed, known, decode=False) else None
    if survey and known.sound:
        return None
    if not (present := list(filter(os.path.exists, file.paths(folder)))):
        return file.absolute
    return next((path for path in present if holds(path, known)), None)


def _nearest(paths: list[str], wanted: str) -> list[str]:
    """Give the paths whose endings are most like that of the wanted one."""

    def backwards(path: str) -> tuple[str, ...]:
        return Path(path).with_suffix("").parts[::-1]

    shared = [shared_length([backwards(path), backwards(wanted)]) for path in paths]
    most = max(shared, default=0)
    return [path for path, count in zip(paths, shared, strict=True) if count == most]


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, path in pairs:
        groups[key].append(path)
    return groups
