"""One finished model's rows in `events`, `curves` and `mistakes`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from dunnock.arrays import Floats
from dunnock.evaluation.metrics import grouped_share, jackknife_interval
from dunnock.evaluation.precision import average_precision
from dunnock.evaluation.result import CLASS, POOLED, SHARED, Row
from dunnock.evaluation.tables.events import curve_points, event_scores
from dunnock.evaluation.verdicts import FALSE, HIT, UNJUDGED

_NEAR_END = 0.001
_MOST_BLOCKS = 50  # More groups are joined, which bounds the jackknife's work.


def event_and_curve_rows(
    truth: pd.DataFrame,
    judged: Mapping[str, pd.DataFrame],
    matches: Mapping[str, Mapping[str, Sequence[str]]],
    units: int,
    wanted: float,
) -> Iterator[tuple[Row, list[Row]]]:
    """Give the rows of each model and scope. `matches` has each model's own classes for each label.

    The groups of the data are numbered from 0 to `units` − 1.
    """
    first_precisions: dict[str, Floats] = {}
    for model, detections in judged.items():
        counted = detections[detections["verdict"] != UNJUDGED].assign(hit=lambda rows: rows["verdict"] == HIT)
        labelled = _with_answers(truth, detections)
        for scope, label, labels in _scopes(matches):
            true, found = labelled[labelled["label"].isin(labels)], counted[counted["guess"].isin(labels)]
            named, key = found[found["named"]], {"model": model, "scope": scope, "label": label}
            row = key | event_scores(len(true), found, wanted) | {"groups": true["unit"].nunique()}
            row["precision_low"], row["precision_high"] = grouped_share(named["hit"], named["unit"])[1:]
            row["recall_low"], row["recall_high"] = grouped_share(true["named"], true["unit"])[1:]
            row["ap"] = average_precision(found["probability"], found["hit"], len(true))
            if scope == CLASS:
                row["model_classes"] = "; ".join(matches[model][label])
            else:
                aps = np.r_[row["ap"], _leaving_out_groups(true, found, units)]
                if _NEAR_END < aps[0] < 1 - _NEAR_END:  # In log odds the interval holds more often with few groups.
                    odds = logit(aps.clip(_NEAR_END, 1 - _NEAR_END))
                    row["ap_low"], row["ap_high"] = expit(jackknife_interval(odds[0], odds[1:]))
                if (first := first_precisions.setdefault(scope, aps)) is not aps:
                    gain = aps - first
                    row["ap_gain"] = gain[0]
                    row["ap_gain_low"], row["ap_gain_high"] = np.clip(jackknife_interval(gain[0], gain[1:]), -1, 1)
            yield row, [key | point for point in curve_points(len(true), found)]


def mistake_rows(truth: pd.DataFrame, detections: pd.DataFrame) -> list[Any]:
    """List every miss and then every false alarm: each class's worst, then each class's second worst, and so on."""
    labelled = _with_answers(truth, detections)
    missed = labelled[~labelled["named"]].sort_values("probability")
    missed = missed.assign(guess=missed["label"], not_label="")
    false = detections[detections["named"] & (detections["verdict"] == FALSE)]
    false = false.assign(label="other", not_label=false["guess"])
    in_turns = (rows.iloc[np.argsort(rows.groupby("guess").cumcount(), kind="stable")] for rows in (missed, false))
    return [row for rows in in_turns for row in rows.to_dict("records")]


def _scopes(matches: Mapping[str, Mapping[str, Sequence[str]]]) -> Iterator[tuple[str, str, Collection[str]]]:
    labels = list(next(iter(matches.values())))
    yield from ((CLASS, label, [label]) for label in labels)
    yield POOLED, "", labels
    shared = [label for label in labels if all(classes[label] for classes in matches.values())]
    if 0 < len(shared) < len(labels):
        yield SHARED, "", shared


def _with_answers(truth: pd.DataFrame, detections: pd.DataFrame) -> pd.DataFrame:
    """Add the model's best `probability` for each class that is present, and whether it was `named`."""
    answers = detections[["window", "guess", "probability", "named"]].rename(columns={"guess": "label"})
    labelled = truth.merge(answers, on=["window", "label"], how="left")
    return labelled.assign(probability=labelled["probability"].fillna(0), named=labelled["named"].isin([True]))


def _leaving_out_groups(true: pd.DataFrame, found: pd.DataFrame, units: int) -> list[float]:
    """Give the average precision without each group in turn."""
    blocks = min(units, _MOST_BLOCKS)
    true_block, found_block = (rows["unit"].to_numpy() % blocks for rows in (true, found))
    probability, hit = found["probability"].to_numpy(), found["hit"].to_numpy()
    return [
        average_precision(probability[found_block != block], hit[found_block != block], (true_block != block).sum())
        for block in range(blocks)
    ]
