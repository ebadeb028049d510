"""A folder from `analyze`, `search` or `cluster`, as the one table that a review works on."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from dunnock.arrays import Floats
from dunnock.errors import UsageError
from dunnock.files import PathLike, is_survey
from dunnock.labels.events import EVENT_COLUMNS
from dunnock.labels.formats import MANIFEST
from dunnock.labels.reading import read_labels
from dunnock.labels.sheets.text import TEXT
from dunnock.model.joining import SongJoining
from dunnock.store.migrations import migrate
from dunnock.survey.folder import Survey
from dunnock.survey.hits import HITS, searched_survey
from dunnock.survey.places.clock import Clock
from dunnock.survey.summary.songs import clock_time

_NAMES = ["file", "label"]


@dataclass(frozen=True, eq=False)
class Folder:
    """A folder under review. `survey` is the folder itself, or the survey that was searched, if any.

    `table` has EVENT_COLUMNS, perhaps `channel`, and `score`: a probability, a similarity or a typicality. A survey's
    also has `id` and `unexpected`. `file` and `label` are categories, so that names take only a few bytes a row.
    """

    path: Path
    kind: Literal["survey", "hits", "clusters"]
    table: pd.DataFrame
    survey: Survey | None = None

    @cached_property
    def joining(self) -> SongJoining | None:
        """Give the rule that joins syllables into songs, or None if each row is judged alone."""
        return self.survey.joining if self.survey and self.kind == "survey" else None

    @property
    def has_bouts(self) -> bool:
        return self.joining is not None and self.joining.bouts

    @property
    def has_types(self) -> bool:
        """Tell whether the labels are one bird's syllable types, and not species."""
        return self.kind == "clusters" or self.has_bouts

    @cached_property
    def recordings(self) -> pd.DataFrame:
        """Give `site,time,timezone,duration_s,sound` by file. A blank last row stands for any unlisted file."""
        columns = {"site": "", "time": "", "timezone": "", "duration_s": np.nan, "sound": ""}
        blank = pd.DataFrame([columns], index=[""])
        if self.survey is None or self.survey.files.empty:
            return blank
        return pd.concat([self.survey.files.set_index("file")[list(columns)], blank])

    def places(self, files: "pd.Series[str]", starts_s: Floats) -> pd.DataFrame:
        """Give the `site` and `day` of these moments in these recordings, or "" where they are not known."""
        which, names = pd.factorize(files)
        rows = np.array([self._row_of(name) for name in names.tolist()], int)
        return self._clock.hours(rows[which], starts_s)[["site", "date"]].rename(columns={"date": "day"})

    def clock_time(self, file: str, offset_s: float) -> str:
        recording = self.recordings.iloc[self._row_of(file)]
        return clock_time(recording["time"], recording["timezone"], offset_s)

    def _row_of(self, file: str) -> int:
        return self._rows.get(file, self._rows[""])

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {file: row for row, file in enumerate(self.recordings.index.tolist())}

    @cached_property
    def _clock(self) -> Clock:
        return Clock(self.recordings.reset_index(drop=True))


def open_folder(path: PathLike) -> Folder:
    home = Path(path).resolve()
    migrate(home)
    if is_survey(home):
        survey = Survey(home)
        return Folder(home, "survey", _detections(survey), survey)
    if (home / HITS).is_file():
        return Folder(home, "hits", _manifest(home / HITS, "similarity"), searched_survey(home))
    if (home / MANIFEST).is_file():
        return Folder(home, "clusters", _manifest(home / MANIFEST, "typicality"))
    raise UsageError(f"{path} has no survey, {HITS} or {MANIFEST}; give a folder from `analyze`, `search` or `cluster`")


def stacked(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate tables, with `file` and `label` as categories."""
    parts = [_with_categories(table) for table in tables]
    parts = [part for part in parts if len(part)] or parts[:1]
    whole = pd.concat((part.drop(columns=_NAMES) for part in parts), ignore_index=True)
    return whole.assign(
        **{name: union_categoricals([part[name] for part in parts], sort_categories=True) for name in _NAMES}
    )


def _with_categories(table: pd.DataFrame) -> pd.DataFrame:
    """Turn `file` and `label` into categories of one text type, so that tables can be concatenated."""
    columns = {name: pd.factorize(table[name]) for name in _NAMES}
    return table.assign(
        **{name: pd.Categorical.from_codes(codes, text.astype(TEXT)) for name, (codes, text) in columns.items()}
    )


def _detections(survey: Survey) -> pd.DataFrame:
    table = stacked(batch.drop(columns="row") for batch in survey.detection_batches(unexpected=True))
    return table.rename(columns={"probability": "score"})


def _manifest(path: Path, score: str) -> pd.DataFrame:
    table = read_labels(path).dropna(subset="start_s")
    scores = pd.to_numeric(table[score], errors="coerce").fillna(0) if score in table else 0.0
    return stacked([table.filter([*EVENT_COLUMNS, "channel"]).assign(score=scores)])
