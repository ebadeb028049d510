"""Paths as tables hold them."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path

import pandas as pd

from dunnock.labels.sheets.text import TEXT

ABSOLUTE = r"/|[A-Za-z]:/"


def map_distinct(cells: pd.Series, function: Callable[[str], str]) -> "pd.Series[str]":
    """Call a function once for each distinct value; a table names the same few files many times."""
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    return pd.Series(pd.array([function(value) for value in values.tolist()], TEXT).take(codes), cells.index)


def from_table(files: "pd.Series[str]", folder: Path) -> "pd.Series[str]":
    """Make the paths in a manifest's `file` column absolute, whichever slashes they use."""
    base = folder.resolve().as_posix().rstrip("/") + "/"

    def tidy(file: str) -> str:
        if "\\" in file and not os.path.lexists(Path(base, file)):
            file = file.replace("\\", "/")
        return file and os.path.normpath(file if re.match(ABSOLUTE, file) else base + file)

    return map_distinct(files, tidy)


def for_table(files: pd.Series, folder: Path | None) -> "pd.Series[str]":
    """Spell paths for a table: with forward slashes, and relative to `folder` or else absolute."""

    @cache
    def written_folder(parent: str) -> str:
        real = os.path.realpath(parent)
        if folder is not None and Path(real).drive == folder.resolve().drive:
            real = os.path.relpath(real, folder.resolve())
        return "" if real == "." else Path(real).as_posix().rstrip("/") + "/"

    def written(file: str) -> str:
        if pd.isna(file) or file == "":
            return ""
        if os.name != "nt" and re.match("[A-Za-z]:/", str(file)):  # Another computer's.
            return str(file)
        parent, name = os.path.split(file)
        path = written_folder(parent) + name
        return f"./{path}" if path[:1].isspace() else path

    return map_distinct(files, written)


def shared_length(paths: Iterable[Sequence[str]]) -> int:
    """Count the leading parts that these paths have in common."""
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))
