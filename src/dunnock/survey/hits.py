"""The folder that holds a search's hits for review."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from dunnock.errors import LabelError, UsageError
from dunnock.files import PathLike, atomic_write, check_writable, is_survey
from dunnock.labels.formats import MANIFEST
from dunnock.labels.reading import read_labels
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.survey.folder import Survey

HITS = "hits.csv"
_ABOUT = "search.json"
_LEARNED = "searches.json"  # in a survey


def check_hits_folder(folder: Path, *, overwrite: bool) -> None:
    if is_survey(folder) or ((folder / MANIFEST).exists() and not (folder / HITS).exists()):
        raise UsageError(f"{folder} holds other results or labels; give the hits their own folder")
    for name in (HITS, MANIFEST, _ABOUT):
        check_writable(folder / name, overwrite=overwrite)


def write_hits(folder: Path, hits: pd.DataFrame, examples: pd.DataFrame, survey: Survey | None) -> None:
    """Write the hits and the examples. Only the examples are the manifest, so `train` skips unreviewed hits."""
    write_csv(hits, folder / HITS)
    if len(examples):
        write_csv(examples, folder / MANIFEST)
    else:
        (folder / MANIFEST).unlink(missing_ok=True)
    _write_links(folder / _ABOUT, [survey.folder] if survey else [])


def read_examples(folder: Path) -> pd.DataFrame:
    """Read what was searched for, which is nothing if the examples were arrays."""
    return read_labels(folder / MANIFEST) if (folder / MANIFEST).is_file() else pd.DataFrame({"file": []})


def searched_survey(folder: PathLike) -> Survey | None:
    """Find the survey that a folder's hits came from; None if there was none, or it is gone."""
    return next(map(Survey, _read_links(Path(folder, _ABOUT), is_survey)), None)


def learned_searches(survey: Survey) -> list[Path]:
    """List the folders of hits that this survey has learned from, and that still exist."""
    return _read_links(survey.folder / _LEARNED, lambda folder: (folder / HITS).is_file())


def note_learned_searches(survey: Survey, folders: Sequence[Path]) -> None:
    _write_links(survey.folder / _LEARNED, folders)


def _write_links(path: Path, folders: Sequence[Path]) -> None:
    """Store each folder as a relative and an absolute path, since the two folders may move together or apart."""
    links = [[str(folder)] for folder in folders]
    for link in links:
        with suppress(ValueError):  # On Windows, no relative path leads to another drive.
            link.insert(0, os.path.relpath(link[0], path.resolve().parent))
    with atomic_write(path) as scratch:
        scratch.write_text(json.dumps({"folders": links}))


def _read_links(path: Path, is_right: Callable[[Path], bool]) -> list[Path]:
    try:
        links = json.loads(path.read_bytes())["folders"] if path.exists() else []
        found = [[(path.resolve().parent / place).resolve() for place in link] for link in links]
    except (ValueError, LookupError, TypeError) as error:
        raise LabelError(f"{path} is damaged: {error}") from None
    return [folder for places in found if (folder := next(filter(is_right, places), None))]
