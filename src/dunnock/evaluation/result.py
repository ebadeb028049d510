"""Everything that an evaluation found."""

import json
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.audio.reader import FileStatus
from dunnock.evaluation.answers import PREDICTION_COLUMNS
from dunnock.evaluation.trials import TRIAL_COLUMNS

FORMAT_VERSION = 1

Row: TypeAlias = dict[str, Any]
CLASS, POOLED, CLASS_MEAN = "class", "pooled", "class_mean"
SHARED = "shared"
"""The scope of the labelled classes that every model has."""

_FALSE_ALARMS = [
    f"{audio}_{measure}"
    for audio in ("negative", "annotated")
    for measure in ("hours", "false_alarms_per_hour", "false_songs_per_hour")
]
TRIAL_TABLES = {
    "scores": [
        *("level", "scope", "label", "count", "groups", "accuracy", "low", "high"),
        *("named", "named_right", "cautious_low", "cautious_high"),
    ],
    "summary": [
        *("calibration_error", "negatives_named", "strangers_named"),
        *("event_f1", "syllable_error_rate", "transcribed", "unjudged", *_FALSE_ALARMS),
    ],
    "events": [
        *("scope", "label", "true", "found", "hits", "precision", "recall", "f1"),
        *("wanted_precision", "threshold", "recall_at_threshold"),
    ],
    "confusion": ["level", "label", "guess", "count"],
    "curves": ["scope", "label", "threshold", "precision", "recall"],
    "recordings": ["file", "label", *PREDICTION_COLUMNS],
    "mistakes": ["file", *BOX_COLUMNS, "label", *PREDICTION_COLUMNS],
}
MODEL_TABLES = {
    "events": [
        *TRIAL_TABLES["events"],
        *("precision_low", "precision_high", "recall_low", "recall_high", "ap", "ap_low", "ap_high"),
        *("ap_gain", "ap_gain_low", "ap_gain_high", "groups", "model_classes"),
    ],
    "curves": TRIAL_TABLES["curves"],
    "mistakes": [*TRIAL_TABLES["mistakes"], "not_label"],
}
BACKGROUND_COLUMNS = ["count", "accuracy", "low", "high", "chance", "above_chance", "gives_away"]
TREE_COLUMNS = ["recipe", "node", "parent", "label", "distance"]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The tables that docs/evaluate.md describes. One that does not apply to the data has its columns and no rows."""

    scores: pd.DataFrame
    summary: pd.DataFrame
    events: pd.DataFrame
    confusion: pd.DataFrame
    curves: pd.DataFrame
    recordings: pd.DataFrame
    mistakes: pd.DataFrame
    background: pd.DataFrame
    tree: pd.DataFrame
    notes: tuple[str, ...]
    problems: tuple[FileStatus, ...] = ()
    tonal: dict[str, pd.DataFrame] = field(default_factory=dict)
    channel: int | None = None

    @classmethod
    def of_models(cls, rows: dict[str, list[Row]], level: str, **rest: Any) -> Self:
        """Build the evaluation of finished models, whose tables begin with `model` and `level`."""
        tables: dict[str, Any] = {name: trial_table(name, []) for name in TRIAL_TABLES}
        for name, columns in MODEL_TABLES.items():
            tables[name] = pd.DataFrame(rows[name], columns=["model", "level", *columns]).assign(level=level)
        background, tree = (pd.DataFrame(columns=columns) for columns in (BACKGROUND_COLUMNS, TREE_COLUMNS))
        return cls(**tables, background=background, tree=tree, **rest)

    @property
    def is_of_models(self) -> bool:
        return "model" in self.events

    @property
    def main_table(self) -> pd.DataFrame:
        return self.events if self.is_of_models else self.scores

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in (*TRIAL_TABLES, "background", "tree")} | self.tonal

    def to_json(self) -> str:
        """Write one JSON object, with each table as a list of rows. A number that is not defined is null."""
        document = {
            "format_version": FORMAT_VERSION,
            "notes": self.notes,
            "problems": [problem._asdict() for problem in self.problems],
        }
        for name, table in self.tables.items():
            document[name] = json.loads(table.to_json(orient="records"))
        return json.dumps(document, allow_nan=False, indent=1)


def trial_table(name: str, rows: list[Row]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=TRIAL_COLUMNS + TRIAL_TABLES[name])
    return table.astype({"components": "Int64", "snr_db": float})
