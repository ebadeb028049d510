"""A folder from `analyze`, `search` or `cluster`, as the one table that a review works on."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from dunnock.arrays import BOX_COLUMNS, Floats, Ints
from dunnock.errors import UsageError
from dunnock.files import DETECTIONS, PathLike
from dunnock.labels.events import EVENT_COLUMNS
from dunnock.labels.reading import read_labels
from dunnock.model.joining import SongJoining, joining_for
from dunnock.survey.folder import Survey
from dunnock.survey.learning.hits import HITS, searched_survey
from dunnock.survey.places.clock import Clock

CLUSTER_LABELS = "labels.csv"


@dataclass(frozen=True, eq=False)
class Folder:
    """`table` has EVENT_COLUMNS, perhaps `channel`, and `score`: a probability, a similarity or a typicality.

    `survey` is the folder itself, or the survey that was searched, if any.
    """

    path: Path
    kind: Literal["survey", "hits", "clusters"]
    table: pd.DataFrame
    survey: Survey | None = None

    @cached_property
    def joining(self) -> SongJoining | None:
        """None where each row is judged alone."""
        return joining_for(self.survey.about.get("recipe", "")) if self.survey and self.kind == "survey" else None

    @property
    def has_bouts(self) -> bool:
        return self.joining is not None and self.joining.bouts

    @property
    def has_types(self) -> bool:
        """Whether the labels are one bird's syllable types, and not species."""
        return self.kind == "clusters" or self.has_bouts

    @cached_property
    def recordings(self) -> pd.DataFrame:
        """`site,time,timezone,duration_s` by file. A last, blank row stands for any that no survey lists."""
        columns = {"site": "", "time": "", "timezone": "", "duration_s": np.nan}
        blank = pd.DataFrame([columns], index=[""])
        if self.survey is None or self.survey.files.empty:
            return blank
        return pd.concat([self.survey.files.set_index("file")[list(columns)], blank])

    def recording_number(self, file: str) -> int:
        """The file's row in `recordings`."""
        return self._numbers.get(file, len(self.recordings) - 1)

    def places(self, recordings: Ints, starts_s: Floats) -> pd.DataFrame:
        """The `site` and `day` of these moments in these recordings; "" where they are not known."""
        return self._clock.hours(recordings, starts_s)[["site", "date"]].rename(columns={"date": "day"})

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {file: number for number, file in enumerate(self.recordings.index)}

    @cached_property
    def _clock(self) -> Clock:
        return Clock(self.recordings.reset_index(drop=True))


def open_folder(path: PathLike) -> Folder:
    home = Path(path).resolve()
    if (home / DETECTIONS).is_file():
        survey = Survey(home)
        return Folder(home, "survey", _detections(survey), survey)
    if (home / HITS).is_file():
        return Folder(home, "hits", _manifest(home / HITS, "similarity"), searched_survey(home))
    if (home / CLUSTER_LABELS).is_file():
        return Folder(home, "clusters", _manifest(home / CLUSTER_LABELS, "typicality"))
    raise UsageError(
        f"{path} has no {DETECTIONS}, {HITS} or {CLUSTER_LABELS}; give a folder from `analyze`, `search` or `cluster`"
    )


def _detections(survey: Survey) -> pd.DataFrame:
    # As categories, a season's names take a few bytes a row.
    names = dict.fromkeys(["file", "label"], "category")
    batches = [batch.drop(columns="time").astype(names) for batch in survey.detection_batches()]
    batches = [batch for batch in batches if len(batch)] or batches[:1]
    table = pd.concat((batch[[*BOX_COLUMNS, "probability"]] for batch in batches), ignore_index=True)
    for name in names:
        table[name] = union_categoricals([batch[name] for batch in batches], sort_categories=True)
    return table.rename(columns={"probability": "score"})


def _manifest(path: Path, score: str) -> pd.DataFrame:
    table = read_labels(path).dropna(subset="start_s").reset_index(drop=True)
    scores = pd.to_numeric(table[score], errors="coerce").fillna(0) if score in table else 0.0
    return table.filter([*EVENT_COLUMNS, "channel"]).assign(score=scores)
