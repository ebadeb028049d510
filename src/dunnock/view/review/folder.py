"""A survey's folder or a cluster folder, as the one table that a review works on."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from pandas.api.types import union_categoricals

from dunnock.arrays import BOX_COLUMNS
from dunnock.errors import UsageError
from dunnock.files import PathLike
from dunnock.labels.events import EVENT_COLUMNS
from dunnock.labels.reading import read_labels
from dunnock.survey.folder import Survey
from dunnock.survey.layout import DETECTIONS

CLUSTER_LABELS = "labels.csv"


@dataclass(frozen=True, eq=False)
class Folder:
    """`table` has EVENT_COLUMNS and `score`: a detection's probability, or how typical a syllable is of its cluster.

    A survey has one `channel`, while a cluster's syllables may each have their own, in a column of that name.
    """

    path: Path
    table: pd.DataFrame
    is_clusters: bool = False
    classes: tuple[str, ...] = ()
    channel: int | None = None


def open_folder(path: PathLike) -> Folder:
    home = Path(path).resolve()
    if (home / DETECTIONS).is_file():
        return survey_folder(Survey(home))
    if (home / CLUSTER_LABELS).is_file():
        table = read_labels(home / CLUSTER_LABELS).dropna(subset="start_s").reset_index(drop=True)
        scores = pd.to_numeric(table["typicality"], errors="coerce").fillna(0) if "typicality" in table else 0.0
        return Folder(home, table.filter([*EVENT_COLUMNS, "channel"]).assign(score=scores), is_clusters=True)
    raise UsageError(f"{path} has no {DETECTIONS} or {CLUSTER_LABELS}; give a folder from `analyze` or `cluster`")


def survey_folder(survey: Survey) -> Folder:
    # As categories, a season's names take a few bytes a row.
    names = dict.fromkeys(["file", "label"], "category")
    batches = [batch.drop(columns="time").astype(names) for batch in survey.detection_batches()]
    batches = [batch for batch in batches if len(batch)] or batches[:1]
    table = pd.concat((batch[[*BOX_COLUMNS, "probability"]] for batch in batches), ignore_index=True)
    for name in names:
        table[name] = union_categoricals([batch[name] for batch in batches], sort_categories=True)
    table = table.rename(columns={"probability": "score"})
    return Folder(survey.folder, table, classes=tuple(survey.classes), channel=survey.about.get("channel"))
