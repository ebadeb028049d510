"""Tables of how often recordings and syllables get the right name."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from dunnock.evaluation.answers import Answers
from dunnock.evaluation.metrics import calibration_error, cautious_share, class_weights, grouped_share, ratio
from dunnock.evaluation.result import CLASS, CLASS_MEAN, POOLED, Row
from dunnock.labels.events import is_negative


def scored_levels(answers: Answers, classes: Sequence[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each level's answers about the classes that can be scored, if it has any."""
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
        for label, guess, count in table.groupby(["label", "guess"]).size().reset_index().to_numpy():
            yield {"level": level, "label": label, "guess": guess, "count": count}


def recording_summary(answers: Answers, classes: Sequence[str]) -> Row:
    """How honest the probabilities of `identify` are, and how often it names what it should not."""
    table = answers.recordings
    known, negative = table["label"].isin(classes), is_negative(table["label"])
    right = table["label"] == table["guess"]
    return {
        "calibration_error": calibration_error(table["probability"][known], right[known]),
        "negatives_named": ratio(table["named"][negative].sum(), negative.sum()),
        "strangers_named": ratio(table["named"][~known & ~negative].sum(), (~known & ~negative).sum()),
    }
