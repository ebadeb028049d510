"""How sure it is that a species was at a site."""

from statistics import mode

import numpy as np
import pandas as pd

from dunnock.survey.folder import Survey
from dunnock.survey.summary.songs import CONFIRMED, UNEXPECTED, UNVERIFIED

NOT_RECORDED, NOT_DETECTED = "not recorded", "not detected"
STRONG, WEAK, WRONG = "strong", "weak", "wrong"
FOUND = [CONFIRMED, STRONG, WEAK, UNEXPECTED, WRONG]
"""The grades of a species that the model or a reviewer named, from the surest."""


def usual_threshold(survey: Survey) -> float | None:
    thresholds = survey.about.get("thresholds", {})
    return float(mode(thresholds.values())) if thresholds else None


def strong_score(threshold: float) -> float:
    """Give the least score of a strong song. Models score on different scales, so it follows from the threshold."""
    return (threshold + 1) / 2


def is_strong(survey: Survey, labels: "pd.Series[str]", scores: "pd.Series[float]") -> "pd.Series[bool]":
    thresholds, usual = survey.about.get("thresholds", {}), usual_threshold(survey) or 0.0
    least = {label: strong_score(thresholds.get(label, usual)) for label in labels.unique()}
    return scores.round(4) >= labels.map(least).astype(float).round(4)


def states(counts: pd.DataFrame) -> "pd.Series[str]":
    """Give the state of each row of `songs,confirmed,effort_s`."""
    found = [counts["confirmed"] > 0, counts["songs"] > 0, counts["effort_s"] > 0]
    return pd.Series(np.select(found, [CONFIRMED, UNVERIFIED, NOT_DETECTED], NOT_RECORDED), counts.index, dtype=str)


def grades(survey: Survey, counts: pd.DataFrame) -> "pd.Series[str]":
    """Grade rows of `label,songs,confirmed,wrong,unexpected,effort_s` and their best scores."""
    # Once a song has proved wrong, the scores below its own say little.
    best_standing = counts[["best_record_score", "best_unexpected_score"]].max(axis=1).fillna(0)
    is_doubted = counts["best_wrong_score"] >= best_standing
    rules = {
        CONFIRMED: counts["confirmed"] > 0,
        WRONG: is_doubted & (counts["wrong"] >= counts["songs"] + counts["unexpected"]),
        STRONG: (counts["songs"] > 0) & ~is_doubted & is_strong(survey, counts["label"], counts["best_record_score"]),
        WEAK: counts["songs"] > 0,
        UNEXPECTED: counts["unexpected"] > 0,
        NOT_DETECTED: counts["effort_s"] > 0,
    }
    return pd.Series(np.select(list(rules.values()), list(rules), NOT_RECORDED), counts.index, dtype=str)
