"""From the names in a label file to recordings on this computer, and back."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath

import pandas as pd

from dunnock.audio.finder import AUDIO_SUFFIXES, is_audio, walk
from dunnock.labels.sheets.tables import TEXT

_ABSOLUTE = r"/|[A-Za-z]:/"


def map_distinct(cells: pd.Series, function: Callable[[str], str]) -> "pd.Series[str]":
    """Call a function once for each distinct value; a table names the same few files many times."""
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    return pd.Series([function(value) for value in values.tolist()], dtype=TEXT).take(codes).set_axis(cells.index)


def from_table(files: "pd.Series[str]", folder: Path) -> "pd.Series[str]":
    """Absolute paths for a manifest's `file` column, whichever slashes it uses."""
    base = folder.resolve().as_posix().rstrip("/") + "/"

    def tidy(file: str) -> str:
        if "\\" in file and not os.path.lexists(Path(base, file)):
            file = file.replace("\\", "/")
        return file and os.path.normpath(file if re.match(_ABSOLUTE, file) else base + file)

    codes, distinct = pd.factorize(files)
    if os.name == "nt" or distinct.str.contains(r"\\|\./|^$").any():
        return map_distinct(files, tidy)
    absolute = distinct.where(distinct.str.match(f"(?:{_ABSOLUTE})"), base + distinct)
    return pd.Series(absolute.take(codes), index=files.index)


def for_table(files: pd.Series, folder: Path | None) -> "pd.Series[str]":
    """Paths with forward slashes, relative to a table's folder or else absolute."""

    @cache
    def written_folder(parent: str) -> str:
        real = os.path.realpath(parent)
        if folder is not None and Path(real).drive == folder.resolve().drive:
            real = os.path.relpath(real, folder.resolve())
        return "" if real == "." else Path(real).as_posix().rstrip("/") + "/"

    def written(file: str) -> str:
        if pd.isna(file) or file == "" or re.match("[A-Za-z]:/" if os.name != "nt" else "$", str(file)):
            return "" if pd.isna(file) else str(file)
        parent, name = os.path.split(file)
        path = written_folder(parent) + name
        return f"./{path}" if path[:1].isspace() else path

    return map_distinct(files, written)


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _stems(label_file: Path) -> list[str]:
    """What the recording may be called, best first: X for X.Table.1.selections.txt, X.cbin.not.mat or X_labels.txt."""
    name = label_file.name
    stems = [name[: dot.start()] for dot in re.finditer(r"\.(?=[A-Za-z])", name)][::-1] or [name]
    return [*stems, *(re.sub(r"(?i)[ _-](labels?|annotations?|selections?|raven|audacity)$", "", x) for x in stems)]


class AudioIndex:
    """Finds the recordings of label files: beside them, or else anywhere below `root` if the name is unique."""

    def __init__(self, root: Path, files: Iterable[Path] | None = None) -> None:
        self._root, self._files = root, files
        self._beside = cache(lambda folder: self._by_name(folder.iterdir()))

    @staticmethod
    def _by_name(files: Iterable[Path]) -> dict[str, list[Path]]:
        named = defaultdict(list)
        for file in sorted(filter(is_audio, files), key=lambda file: (AUDIO_SUFFIXES.index(file.suffix.lower()), file)):
            named[_key(file.name)].append(file.absolute())
            named[_key(file.stem)].append(file.absolute())
        return dict(named)

    @cached_property
    def _below(self) -> dict[str, list[Path]]:
        return self._by_name(walk(self._root) if self._files is None else self._files)

    def paired_with(self, label_file: Path) -> Path:
        """The recording that a label file is named after; if it is absent, the WAV that it would be."""
        stems = _stems(label_file)
        for stem in stems:
            if found := self._beside(label_file.parent).get(_key(stem)):
                return next((file for file in found if stem in (file.stem, file.name)), found[0])
        for stem in stems if self._files is not None else []:
            if len(found := self._below.get(_key(stem), [])) == 1:
                return found[0]
        guess = next((stem for stem in stems if is_audio(Path(stem))), f"{stems[-1]}.wav")
        return (label_file.parent / guess).absolute()

    def locate(self, written: "pd.Series[str]", label_file: Path) -> "pd.Series[str]":
        """Recordings for paths that may be another computer's. Two different paths never become one recording."""
        folder = label_file.parent.absolute()
        codes, texts = pd.factorize(written)
        paths = [text.replace("\\", "/") for text in texts.tolist()]
        found = {path: self._locate(path, folder) if path else str(self.paired_with(label_file)) for path in set(paths)}
        # A bare name beside the full path is one recording written in two ways.
        claims = Counter(file for path, file in found.items() if "/" in path)
        located = [
            found[path] if claims[found[path]] < 2 else path if re.match(_ABSOLUTE, path) else f"{folder}/{path}"
            for path in paths
        ]
        return pd.Series(located, dtype=TEXT).take(codes).set_axis(written.index)

    def _locate(self, path: str, folder: Path) -> str:
        # A network path from someone else's table is not looked up: on Windows that would contact its server.
        if not path.startswith("//") and os.path.isfile(here := os.path.join(folder, path)):  # noqa: PTH113, PTH118
            return here
        name = path.rpartition("/")[2]
        found = self._below.get(_key(name)) or self._below.get(_key(name.rpartition(".")[0]), [])
        ranks = [(_shared_folders(file, PurePosixPath(path)), file.parent == folder) for file in found]
        if ranks and ranks.count(max(ranks)) == 1:
            return str(found[ranks.index(max(ranks))])
        return f"{folder}{os.sep}{name}"


def _shared_folders(file: Path, written: PurePosixPath) -> int:
    return shared_length([file.parent.parts[::-1], written.parent.parts[::-1]])


def shared_length(paths: Iterable[Sequence[str]]) -> int:
    """How many leading parts these paths have in common."""
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))
