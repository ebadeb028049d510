"""The pairing of annotation files with their recordings."""

import logging
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path

import pandas as pd

from dunnock.audio.finder import is_audio, walk
from dunnock.files import AUDIO_SUFFIXES
from dunnock.labels.paths import ABSOLUTE, map_distinct, shared_length

log = logging.getLogger(__name__)

_DATE = r"(?<!\d)(?:19|20)\d\d(?:[-_.]?\d\d){0,2}(?!\d)"
AUDIO_WORDS = rf"audios?|sounds?|recordings?|clips|wav(?:e?s)?|flac|mp3|raw|data|files|{_DATE}"
"""Words in folder names that stand for recordings in general, rather than for a site or a class."""
_LABEL_WORDS = r"labels?|annotations?|selections?|tables?|textgrids?|scores|results|detections|predictions"
_TOOL_WORDS = r"raven|audacity|birdnet|hawkears|nighthawk|perch"
# Other recorders do not share a name such as `S4A03895_20190522_060000`, so it pairs wherever it has been moved.
_NAMES_ITS_RECORDER = re.compile(r"\w*[A-Za-z].*\d{8}[_T$-]+\d{6}")


class AudioIndex:
    """An index of recordings. It looks beside an annotation file, then below `root`, among `files` if given."""

    def __init__(self, root: Path, files: Iterable[Path] | None = None) -> None:
        self._root, self._files = root, files
        self._beside = cache(lambda folder: _by_name(folder.iterdir()))
        self._own_folders = cache(self._find_own_folders)
        self._warn_once = cache(log.warning)
        self._first_site: dict[Path, str] = {}

    @cached_property
    def _below(self) -> dict[str, list[Path]]:
        return _by_name(walk(self._root) if self._files is None else self._files)

    def paired_with(self, label_file: Path) -> Path:
        """Find the recording that a label file is named after. If it is absent, give the path its WAV would have."""
        stems = _stems(label_file)
        for stem in stems:
            if found := self._beside(label_file.parent).get(_key(stem)):
                return next((file for file in found if stem in (file.stem, file.name)), found[0])
        for stem in stems if self._files is not None else []:
            if best := self._choose(self._below.get(_key(stem), []), label_file.absolute(), None):
                return best
        expected = next((stem for stem in stems if is_audio(Path(stem))), f"{stems[-1]}.wav")
        return (label_file.parent / expected).absolute()

    def locate(self, written: "pd.Series[str]", label_file: Path, sites: pd.Series | None = None) -> "pd.Series[str]":
        """Find the recordings for paths that may be another computer's. Two different paths never become one.

        The rows' `sites` stand for folders, where a bare name could mean several recordings.
        """
        label_file, paths = label_file.absolute(), written.str.replace("\\", "/")
        if sites is not None:
            site_counts = sites.groupby(paths).nunique()
            bare = [str(name) for name in site_counts.index if name and "/" not in name]
            shared = [name for name in bare if site_counts[name] > 1 or len(self._named(name)) > 1]
            paths = paths.mask(paths.isin(shared) & (sites != ""), sites + "/" + paths)
        found = {path: self._locate(path, label_file) for path in paths.unique()}
        # A bare name beside the full path is one recording written in two ways.
        claims = Counter(file for path, file in found.items() if "/" in path)
        for path, file in found.items():
            if claims[file] > 1:
                found[path] = path if re.match(ABSOLUTE, path) else f"{label_file.parent}/{path}"
        return map_distinct(paths, found.__getitem__)

    def _locate(self, path: str, label_file: Path) -> str:
        if not path:
            return str(self.paired_with(label_file))
        # A network path from someone else's table is not looked up: on Windows that would contact its server.
        if not path.startswith("//") and os.path.isfile(here := os.path.join(label_file.parent, path)):  # noqa: PTH113, PTH118
            return here
        *folders, name = path.split("/")
        return str(self._choose(self._named(name), label_file, folders) or f"{label_file.parent}{os.sep}{name}")

    def _named(self, name: str) -> list[Path]:
        return self._below.get(_key(name)) or self._below.get(_key(name.rpartition(".")[0]), [])

    def _find_own_folders(self, home: Path, shared: int) -> list[str]:
        """List a label file's folders that stand for a site or a day, unlike `birdnet-output` or `run 2`.

        Such a folder is named like an audio folder, but for a last letter or number, or lies beside one that is.
        The first `shared` folders hold the audio too.
        """
        kept = []
        for depth in range(shared, len(home.parts)):
            name, parent = home.parts[depth], Path(*home.parts[:depth])
            beside = next(os.walk(parent), ("", []))[1] if depth > shared else []
            if _days([name]) or any(map(self._is_like_audio_folder, [name, *beside])):
                kept.append(name)
        return kept

    def _is_like_audio_folder(self, name: str) -> bool:
        return any(_series(site) in self._audio_series for site in _site_names([name]))

    @cached_property
    def _audio_series(self) -> set[str]:
        folders = {file.parent for files in self._below.values() for file in files}
        return {_series(site) for folder in folders for site in _site_names(folder.parts)}

    def _choose(self, recordings: list[Path], label_file: Path, written: list[str] | None) -> Path | None:
        """Choose, of recordings with the right name, the one whose folders best agree with the `written` ones.

        If the label file names no folders, its own are used. Recorders on one schedule give their files the same
        names, so a recording in another site's folder is refused, even if it is the only one.
        """

        def rank(recording: Path) -> tuple[int, int, bool]:
            folders = recording.parent.parts
            shared = shared_length([folders, label_file.parent.parts])
            stated = self._own_folders(label_file.parent, shared) if written is None else written
            if written and _NAMES_ITS_RECORDER.match(recording.name):
                stated = [name for name in written if self._is_like_audio_folder(name)]
            ending = label_file.parent.parts[shared:] if written is None else written
            same_ending = shared_length([folders[::-1], ending[::-1]])
            return _agreement(folders, shared, stated), same_ending, recording.parent == label_file.parent

        ranks = [rank(recording) for recording in recordings]
        if not ranks or ranks.count(max(ranks)) > 1:
            return None
        best, agreement = recordings[ranks.index(max(ranks))], max(ranks)[0]
        if agreement < 0:
            message = "%s: its labels seem to be of another site or day than the audio in %s; if not, move them there"
            self._warn_once(message, label_file.parent, best.parent)
            return None
        for site in _site_names(written or [])[-1:]:
            if self._first_site.setdefault(best, site) != site:
                self._warn_once("%s: labels made in different folders all go on its recordings", best.parent)
        return best


def _agreement(folders: Sequence[str], shared: int, stated: Sequence[str]) -> int:
    """Give 1 if a recording's folders name the stated site, −1 if they name another site or day, and else 0.

    The first `shared` folders hold the label file too, so they cannot count as another site.
    """
    own_days, stated_days = _days(folders[shared:]), _days(stated)
    if own_days and stated_days and own_days.isdisjoint(stated_days):
        return -1
    own_sites, stated_sites = _site_names(folders[shared:]), _site_names(stated)
    if stated_sites and (stated_sites[-1] in _site_names(folders) or set(own_sites[-1:]) & set(stated_sites)):
        return 1
    return -1 if own_sites and stated_sites else 0


def _days(folders: Sequence[str]) -> set[str]:
    return {digits for name in folders if re.fullmatch(_DATE, name) and len(digits := re.sub(r"\D", "", name)) == 8}


def _site_names(folders: Sequence[str]) -> list[str]:
    """Strip folder names to their sites: `Site A labels` gives sitea; `audio`, a date or `Me/Desktop` gives nothing."""
    path = re.sub(r"^(.*\b(desktop|downloads|documents)|[a-z]:)(/|$)", "", _key("/".join(folders)))
    return re.sub(rf"{AUDIO_WORDS}|{_LABEL_WORDS}|{_TOOL_WORDS}|[^\w/]|_", "", path).replace("/", " ").split()


def _series(site: str) -> str:
    """Reduce `card1` and `card12`, or `sitea` and `siteb`, to what they share."""
    return re.sub(r"\d+$|.$", "", site)


def _by_name(files: Iterable[Path]) -> dict[str, list[Path]]:
    named = defaultdict(list)
    for file in sorted(filter(is_audio, files), key=lambda file: (AUDIO_SUFFIXES.index(file.suffix.lower()), file)):
        named[_key(file.name)].append(file.absolute())
        named[_key(file.stem)].append(file.absolute())
    return dict(named)


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _stems(label_file: Path) -> list[str]:
    """List the recording's likely names, best first: X for X.Table.1.selections.txt, X.cbin.not.mat or X_labels.txt."""
    name = label_file.name
    stems = [name[: dot.start()] for dot in re.finditer(r"\.(?=[A-Za-z])", name)][::-1] or [name]
    word = rf"[ _-](?:{_LABEL_WORDS}|{_TOOL_WORDS})"
    return [*stems, *(re.sub(rf"(?i)(?:{word}){count}$", "", stem) for count in ("", "+") for stem in stems)]
