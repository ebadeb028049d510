"""The folder that holds a search's hits for review."""

import json
import os
from contextlib import suppress
from pathlib import Path

import pandas as pd

from dunnock.errors import LabelError, UsageError
from dunnock.files import PathLike, atomic_write, check_writable
from dunnock.labels.folders import MANIFEST
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.survey.folder import Survey, is_survey

HITS = "hits.csv"
_ABOUT = "search.json"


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
    # The folder may move with its survey, or without it.
    places = [str(survey.folder)] if survey else []
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        places = [os.path.relpath(place, folder.resolve()) for place in places] + places
    with atomic_write(folder / _ABOUT) as scratch:
        scratch.write_text(json.dumps({"survey": places}))


def searched_survey(folder: PathLike) -> Survey | None:
    """The survey that a folder's hits came from, if they came from one and it can be found."""
    about = Path(folder, _ABOUT).resolve()
    try:
        places = [about.parent / place for place in json.loads(about.read_bytes())["survey"]] if about.exists() else []
    except (ValueError, LookupError, TypeError) as error:
        raise LabelError(f"{about} is damaged: {error}") from None
    return next(map(Survey, filter(is_survey, places)), None)
