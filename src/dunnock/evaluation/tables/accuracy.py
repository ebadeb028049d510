"""Tables of how often recordings and syllables get the right name, and of the most confident mistakes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dunnock.evaluation.answers import Answers
from dunnock.evaluation.metrics import calibration_error, cautious_share, class_weights, grouped_share, ratio
from dunnock.evaluation.result import CLASS, CLASS_MEAN, POOLED, Row
from dunnock.evaluation.verdicts import FALSE, Judged
from dunnock.labels.events import REJECT_LABEL, is_negative

MOST_MISTAKES = 24


def scored_levels(answers: Answers, classes: Sequence[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each level's answers about the classes that can be scored, if it has any."""
    for level, table in (("recording", answers.recordings), ("syllable", answers.syllables)):
        known = table[table["label"].isin(classes)]
        if len(known):
            yield level, known.assign(right=known["label"] == known["guess"])


def accuracy_rows(answers: Answers, classes: Sequence[str]) -> Iterator[Row]:
    for level, table in scored_levels(answers, classes):
        scopes = [(CLASS, label, rows) for label, rows in table.groupby("label", sort=True)]
        for scope, label, rows in [*scopes, (POOLED, "", table), (CLASS_MEAN, "", table)]:
            weights = class_weights(rows["label"].to_numpy(str)) if scope == CLASS_MEAN else None
            accuracy, cautious = (
                share(rows["right"], rows["unit"], weights) for share in (grouped_share, cautious_share)
            )
            yield {
                "level": level,
                "scope": scope,
                "label": label,
                "count": len(rows),
                "groups": rows["unit"].nunique(),
                "accuracy": accuracy.value,
                "low": accuracy.low,
                "high": accuracy.high,
                "named": np.average(rows["named"], weights=weights),
                "named_right": np.average(rows["named"] & rows["right"], weights=weights),
                "cautious_low": min(cautious.low, accuracy.low),
                "cautious_high": max(cautious.high, accuracy.high),
            }


def confusion_rows(answers: Answers, classes: Sequence[str]) -> Iterator[Row]:
    for level, table in scored_levels(answers, classes):
        for label, predicted, count in table.groupby(["label", "guess"]).size().reset_index().to_numpy():
            yield {"level": level, "label": label, "guess": predicted, "count": count}


def recording_summary(answers: Answers, classes: Sequence[str]) -> Row:
    """Measure how well `identify` is calibrated, and how often it names negatives and untrained classes."""
    table = answers.recordings
    known, negative = table["label"].isin(classes), is_negative(table["label"])
    right = table["label"] == table["guess"]
    return {
        "calibration_error": calibration_error(table["probability"][known], right[known]),
        "negatives_named": ratio(table["named"][negative].sum(), negative.sum()),
        "strangers_named": ratio(table["named"][~known & ~negative].sum(), (~known & ~negative).sum()),
    }


def mistake_rows(answers: Answers, judged: Judged, classes: Sequence[str]) -> list[Any]:
    """List the most confident mistakes: on syllables if there are timed labels, and otherwise on recordings."""
    is_timed = not judged.true_counts.empty
    wrong = _wrong_syllables(answers, judged, classes) if is_timed else _wrong_recordings(answers, classes)
    surest = wrong.sort_values("probability", ascending=False, kind="stable").drop_duplicates(["file", "guess"])
    return surest.head(MOST_MISTAKES).to_dict("records")


def _wrong_syllables(answers: Answers, judged: Judged, classes: Sequence[str]) -> pd.DataFrame:
    syllables, found = answers.syllables, judged.detections
    misnamed = syllables[syllables["label"].isin(classes) & (syllables["label"] != syllables["guess"])]
    invented = found[found["named"] & (found["verdict"] == FALSE) & ~found["on_target"]].assign(label=REJECT_LABEL)
    return pd.concat([misnamed.dropna(subset="start_s"), invented])


def _wrong_recordings(answers: Answers, classes: Sequence[str]) -> pd.DataFrame:
    """List the misnamed recordings, each with the box of the syllable that most suggests the wrong name."""
    recordings, found = answers.recordings, answers.detections
    wrong = recordings[recordings["label"].isin(classes) & (recordings["label"] != recordings["guess"])]
    wrong = wrong.merge(found, on="file", suffixes=("", "_of_box"))
    agrees = wrong["guess"] == wrong["guess_of_box"]
    return wrong.iloc[np.lexsort([-wrong["probability_of_box"], ~agrees])].drop_duplicates("file")
