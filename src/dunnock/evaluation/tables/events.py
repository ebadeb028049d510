"""Tables of precision, recall and false alarms, from judged detections."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from dunnock.evaluation.matching import EventScores
from dunnock.evaluation.metrics import ratio, syllable_error_rate
from dunnock.evaluation.precision import precision_curve, threshold_for_precision
from dunnock.evaluation.result import CLASS, POOLED, Row
from dunnock.evaluation.verdicts import FALSE, HIT, UNJUDGED, Judged
from dunnock.model.joining import SongJoining

CURVE_POINTS = 100


def event_rows(judged: Judged, wanted: float) -> Iterator[Row]:
    for scope, label, true, found in _scopes(judged):
        yield {"scope": scope, "label": label} | event_scores(true, found, wanted)


def curve_rows(judged: Judged) -> Iterator[Row]:
    for scope, label, true, found in _scopes(judged):
        yield from ({"scope": scope, "label": label} | point for point in curve_points(true, found))


def event_scores(true: int, found: pd.DataFrame, wanted: float) -> Row:
    """Score at the model's threshold, and find the one for the wanted precision. `found` says which are a `hit`."""
    named = found[found["named"]]
    hits = int(named["hit"].sum())
    # Only thresholds of four places are tried, so that the one printed does what it says when it is typed in.
    rounded = np.floor(found["probability"] * 1e4) / 1e4
    threshold = threshold_for_precision(rounded, found["hit"], wanted)
    kept = math.nan if threshold is None else found["hit"][rounded >= threshold].sum()
    return {
        "true": true,
        "found": len(named),
        "hits": hits,
        **EventScores.from_counts(hits, true, len(named))._asdict(),
        "wanted_precision": wanted,
        "threshold": math.nan if threshold is None else threshold,
        "recall_at_threshold": ratio(kept, true),
    }


def curve_points(true: int, found: pd.DataFrame) -> Iterator[Row]:
    curve = precision_curve(found["probability"], found["hit"])
    points = np.arange(len(curve.hits) if true else 0)
    if len(points) > CURVE_POINTS:  # Even steps of recall and of threshold, since most scores may be near 0.
        axes = curve.hits, -curve.threshold
        steps = [np.searchsorted(axis, np.linspace(axis[0], axis[-1], CURVE_POINTS // 2)) for axis in axes]
        points = np.unique(steps)
    for at in points:
        yield {"threshold": curve.threshold[at], "precision": curve.precision[at], "recall": curve.hits[at] / true}


def event_summary(judged: Judged) -> Row:
    named = judged.detections[judged.detections["named"]]
    counted, true = _counted(named), judged.true_counts.sum()
    summary = {
        "event_f1": EventScores.from_counts(counted["hit"].sum(), true, len(counted)).f1 if true else math.nan,
        "syllable_error_rate": syllable_error_rate(judged.transcripts),
        "transcribed": sum(len(true) for true, _ in judged.transcripts),
        "unjudged": int((named["verdict"] == UNJUDGED).sum()),
    }
    for name, where, seconds in (
        ("negative", "on_negative", judged.negative_s),
        ("annotated", "in_full", judged.full_s),
    ):
        false = named[named[where] & (named["verdict"] == FALSE)].rename(columns={"guess": "label"})
        hours = seconds / 3600
        summary[f"{name}_hours"] = hours
        summary[f"{name}_false_alarms_per_hour"] = ratio(len(false), hours)
        summary[f"{name}_false_songs_per_hour"] = ratio(len(SongJoining().join(false)), hours)
    return summary


def _counted(detections: pd.DataFrame) -> pd.DataFrame:
    counted = detections[detections["verdict"].isin([HIT, FALSE])]
    return counted.assign(hit=counted["verdict"] == HIT)


def _scopes(judged: Judged) -> Iterator[tuple[str, str, int, pd.DataFrame]]:
    """Yield the true count and the detections of each class, and of all. Without timed labels, yield nothing."""
    if judged.true_counts.empty:
        return
    counted = _counted(judged.detections)
    for label in sorted({*judged.true_counts.index, *counted["guess"]}):
        yield CLASS, label, int(judged.true_counts.get(label, 0)), counted[counted["guess"] == label]
    yield POOLED, "", int(judged.true_counts.sum()), counted
