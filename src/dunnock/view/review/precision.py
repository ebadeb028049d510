"""Each species' precision, and the threshold for a wanted one, estimated from the reviewed detections."""

import numpy as np
import pandas as pd

from dunnock.arrays import Bools, Floats, Ints
from dunnock.errors import UsageError
from dunnock.evaluation.precision import check_precision, threshold_for_precision, wilson_interval
from dunnock.labels.events import UNKNOWN
from dunnock.view.review.queues import ADDED, Review

THRESHOLDS_FILE = "thresholds.csv"
_ROUNDING = 0.00005
FEWEST = 10
"""An estimate needs the worth of this many evenly spread decisions."""

_ESTIMATES = ["precision", "precision_low", "precision_high", "threshold", "precision_above", "kept"]


def precision_table(review: Review, wanted: float) -> pd.DataFrame:
    """One row per species: `label,detections,reviewed,right`, the estimates, and a `note` where one is missing.

    Decisions made on another model's detections are left out, since that model's scores chose them.
    """
    check_precision(wanted)
    if review.folder.is_clusters:
        raise UsageError(f"{review.folder.path} holds clusters, which have no probabilities to set a threshold on")
    judged: list[list[tuple[int, float, bool]]] = [[] for _ in review.labels]
    for row, decision in review.decisions.items():
        group, sound = review.group_of(row), review.sound(row)
        if group != ADDED and (decision.proposed, decision.probability) == (sound.label, sound.score):
            judged[group].append((review.ranks[row], sound.score, decision.label == sound.label))
    rows = []
    for label, members, found in zip(review.labels, review.members, judged, strict=True):
        if label != UNKNOWN:
            ranks, scores, right = np.array(sorted(found)).reshape(-1, 3).T
            counts = {"label": label, "detections": len(members), "reviewed": len(found), "right": int(right.sum())}
            rows.append(counts | estimate(ranks, scores, right > 0, len(members), wanted))
    table = pd.DataFrame(rows, columns=["label", "detections", "reviewed", "right", *_ESTIMATES, "note"])
    return table.astype(dict.fromkeys(_ESTIMATES, float))


def estimate(ranks: Ints, scores: Floats, right: Bools, count: int, wanted: float) -> dict[str, float | str]:
    """From the reviewed among `count` detections, in ascending order of their rank by score.

    Each stands for the detections nearest to it in rank. So reviewing many doubtful ones sharpens the estimate
    at low scores, and does not drag down the whole.
    """
    weights = np.diff(np.r_[0, (ranks[1:] + ranks[:-1] + 1) / 2, count]) if len(ranks) else np.empty(0)
    if _effective_size(weights) < min(FEWEST, count):
        return {"note": "review more, spread across scores"}
    precision = float(np.average(right, weights=weights))
    size = _effective_size(weights)
    low, high = (precision, precision) if len(ranks) == count else wilson_interval(precision * size, size)
    found: dict[str, float | str] = {"precision": precision, "precision_low": low, "precision_high": high}
    threshold = threshold_for_precision(scores, right, wanted, weights)
    if threshold is None:
        return found | {"note": "no threshold reaches it"}
    above = scores >= threshold
    # A lucky few at the top say nothing about the many that they stand for.
    if _effective_size(weights[above]) < FEWEST:
        return found | {"note": "too few reviewed detections reach it"}
    return found | {
        "threshold": threshold,
        "precision_above": float(np.average(right[above], weights=weights[above])),
        "kept": float(weights[above].sum() / count),
        "note": "",
    }


def thresholds(table: pd.DataFrame) -> pd.DataFrame:
    """What `analyze --thresholds` reads. A species without a row keeps the model's own threshold."""
    found = table.loc[table["threshold"].notna(), ["label", "threshold"]]
    if found.empty:
        raise UsageError("no species has a threshold for this precision yet; review more, or ask for less")
    # The table's probabilities are rounded, and the detection that set a threshold must still reach it.
    return found.assign(threshold=(found["threshold"] - _ROUNDING).clip(lower=0))


def _effective_size(weights: Floats) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / np.square(weights).sum()) if len(weights) else 0.0
