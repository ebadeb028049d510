"""Each species' precision, and the threshold that reaches a wanted one, estimated from a fair sample of detections."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.arrays import Bools, Floats, Ints
from dunnock.errors import UsageError
from dunnock.evaluation.precision import check_precision, threshold_for_precision, wilson_interval
from dunnock.labels.events import UNKNOWN
from dunnock.labels.sheets.text import TEXT
from dunnock.survey.folder import Survey
from dunnock.survey.reviewed import has_verdict, reviewed_batches

THRESHOLDS_FILE = "thresholds.csv"
FAIR_QUEUE = "spread"
FAIR = (FAIR_QUEUE, "")
"""The `chosen_by` of a fair draw. A decision that names no queue was on one detection, chosen by its score alone."""
FEWEST = 10
"""The smallest effective sample size, in songs, that gives an estimate."""

_STEPS = 10_000  # A survey's probabilities have four decimals.
_ESTIMATES = ["precision", "precision_low", "precision_high", "threshold", "precision_above", "kept"]


class Sample(NamedTuple):
    """Each label's `count_scores`, and the reviewed detections of the fair sample: `label,probability,right,song`."""

    counts: dict[str, Ints]
    judged: pd.DataFrame


def survey_precision(survey: Survey, wanted: float = 1.0) -> pd.DataFrame:
    """Give a row per species: `label,detections,reviewed,right`, the estimates, and a `note` where one is missing."""
    check_precision(wanted)
    return precision_table(fair_sample(survey), wanted)


def fair_sample(survey: Survey) -> Sample:
    """Gather the verdicts on fairly drawn predictions of the survey's own model, except those it was trained on."""
    counts: dict[str, Ints] = {}
    drawn = []
    for batch in reviewed_batches(survey):
        predictions = batch[batch["score"].notna() & ~batch["unexpected"]]
        for label, more in count_scores(predictions["proposed"], predictions["score"]).items():
            counts[label] = more + counts.get(label, 0)
        is_fair = predictions["is_own"] & predictions["chosen_by"].isin(FAIR)
        drawn.append(predictions[has_verdict(predictions) & is_fair])
    judged = pd.concat([each for each in drawn if len(each)] or drawn[:1], ignore_index=True)
    if len(judged):
        from dunnock.review.learning.models import trained_on  # It loads Numba, which a report need not wait for.

        sound_ids = survey.files["sound"].array[judged["row"].to_numpy()]
        judged = judged[~trained_on(survey, judged.assign(sound=sound_ids))]
    is_right = judged["label"] == judged["proposed"]
    judged = judged.assign(right=is_right, label=judged["proposed"], probability=judged["score"])
    return Sample(counts, judged.assign(song=survey.joining.numbers(judged)))


def count_scores(labels: "pd.Series[str]", scores: "pd.Series[float]") -> dict[str, Ints]:
    """Count how many of each label's detections have each probability, from 0 to 1 in steps of 0.0001."""
    by_label = scores.groupby(labels, observed=True)
    return {str(label): np.bincount(_steps(own.to_numpy()), minlength=_STEPS + 1) for label, own in by_label}


def precision_table(sample: Sample, wanted: float) -> pd.DataFrame:
    check_precision(wanted)
    counts, judged = sample
    labels, scores, right, songs = (judged[name].to_numpy() for name in ("label", "probability", "right", "song"))
    rows = []
    for label in sorted(set(counts) - {UNKNOWN}):
        own = labels == label
        row = {"label": label, "detections": counts[label].sum(), "reviewed": own.sum(), "right": right[own].sum()}
        rows.append(row | estimate(scores[own], right[own], songs[own], counts[label], wanted))
    table = pd.DataFrame(rows, columns=["label", "detections", "reviewed", "right", *_ESTIMATES, "note"])
    return table.astype(dict.fromkeys(_ESTIMATES, float))


def estimate(scores: Floats, right: Bools, songs: Ints, counts: Ints, wanted: float) -> dict[str, float | str]:
    """Estimate one species' precision and threshold from its reviewed detections, their songs and its `count_scores`.

    Each is weighted by the number of detections from its own score up to the next reviewed score. So reviewing many
    doubtful ones does not lower the estimate. And dropping those under a threshold changes no weight above it, so the
    same decisions give the same threshold again.
    """
    too_few: dict[str, float | str] = {"note": "review more under Measure"}
    if not len(scores):
        return too_few
    steps, total = _steps(scores), int(counts.sum())
    distinct, place, ties = np.unique(steps, return_inverse=True, return_counts=True)
    weights = (np.add.reduceat(counts, distinct) / ties)[place]
    # For the overall precision, the lowest reviewed score also takes the weight of all detections under it.
    overall = weights + (place == 0) * counts[: distinct[0]].sum() / ties[0]
    size, is_complete = effective_songs(overall, songs), len(scores) == total
    if size < FEWEST and not is_complete:
        return too_few
    precision = float(np.average(right, weights=overall))
    low, high = (precision, precision) if is_complete else wilson_interval(precision * size, size)
    found: dict[str, float | str] = {"precision": precision, "precision_low": low, "precision_high": high}
    lowest = threshold_for_precision(steps, right, wanted, weights)
    if lowest is None:
        return found | {"note": "no threshold reaches it"}
    above = steps >= lowest
    # A few right ones at the top may be luck, however much weight they have.
    if effective_songs(weights[above], songs[above]) < FEWEST:
        return found | {"note": "too few reviewed songs reach it"}
    return found | {
        "threshold": lowest / _STEPS,
        "precision_above": float(np.average(right[above], weights=weights[above])),
        "kept": float(weights[above].sum() / total),
        "note": "",
    }


def thresholds(table: pd.DataFrame) -> pd.DataFrame:
    """Give the table that `analyze --thresholds` reads. A species without a row keeps the model's own threshold."""
    found = table.loc[table["threshold"].notna(), ["label", "threshold"]]
    if found.empty:
        raise UsageError("no species has a threshold for this precision yet; review more, or ask for less")
    return found


def in_brief(table: pd.DataFrame) -> pd.DataFrame:
    """Format the table to fit a terminal, without its notes. `then` is the precision above the threshold."""

    def percent(name: str, form: str = "{:.0f}%") -> "pd.Series[str]":
        return (100 * table[name]).map(form.format, na_action="ignore").astype(TEXT)

    def with_interval(name: str) -> "pd.Series[str]":
        return percent(name) + percent(f"{name}_low", " ({:.0f}–") + percent(f"{name}_high", "{:.0f})")

    return table[["label", "detections"]].assign(
        right=table["right"].astype(str) + "/" + table["reviewed"].astype(str),
        **{name: with_interval(name) for name in ("precision", "recall") if name in table},
        threshold=table["threshold"].map("{:.4f}".format, na_action="ignore"),
        then=percent("precision_above"),
        kept=percent("kept"),
    )


def _steps(scores: Floats) -> Ints:
    return np.asarray(np.rint(np.nan_to_num(scores).clip(0, 1) * _STEPS), int)


def effective_songs(weights: Floats, songs: Ints) -> float:
    """Give Kish's effective sample size. It counts songs, as the syllables of one are right or wrong together."""
    totals = np.bincount(songs, weights)
    return float(totals.sum() ** 2 / np.square(totals).sum())
