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
    """Only the examples are the folder's manifest, so `train` takes a hit once it is reviewed and not before."""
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
    """The survey that a folder's hits came from, if they came from one and it can be found."""
    return next(map(Survey, _read_links(Path(folder, _ABOUT), is_survey)), None)


def learned_searches(survey: Survey) -> list[Path]:
    """The folders of hits that were learned from in this survey, as far as they are still there."""
    return _read_links(survey.folder / _LEARNED, lambda folder: (folder / HITS).is_file())


def note_learned_searches(survey: Survey, folders: Sequence[Path]) -> None:
    _write_links(survey.folder / _LEARNED, folders)


def _write_links(path: Path, folders: Sequence[Path]) -> None:
    """Each as a relative path and an absolute one, since the two folders may move together or apart."""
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
