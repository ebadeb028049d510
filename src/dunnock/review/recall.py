"""Each species' recall, estimated from a review: of the stretches that hold it, the share with a right detection.

The sample has three strata. Stretches with a detection are judged by the fair sample of songs. The reviewer listens to
some of those that nearly had one, and to some of the rest.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.arrays import Floats
from dunnock.review.precision import FEWEST, Sample, effective_songs, fair_sample, precision_table
from dunnock.review.stretches import Stratum, Stretches
from dunnock.store.decisions import PENDING
from dunnock.store.decisions.history import is_stretch
from dunnock.survey.folder import Survey
from dunnock.survey.reviewed import survey_decisions

MISSED_QUEUE = "missed"
_COLUMNS = ["label", "stretches", "missed", "recall", "recall_low", "recall_high"]
_DRAWS = 20_000


class Tally(NamedTuple):
    """One stratum's counts: of its `size` stretches, `seen` were reviewed, and `hits` of those hold the bird.

    `trials` is the effective sample size.
    """

    size: float
    seen: float
    hits: float
    trials: float


def survey_estimates(survey: Survey, precision: float = 0.9) -> pd.DataFrame:
    """Estimate each species' precision and recall from what was reviewed under Measure, as `review --precision` does.

    Args:
        survey: A reviewed survey.
        precision: The precision that each species' `threshold` should reach.

    Returns:
        A row for each species: `label,detections,reviewed,right`, `precision`, `threshold`, and a `note` if one is
        missing. Once sound without a detection has been reviewed, it also has the number of such `stretches`, those in
        which the bird was `missed`, and `recall`. Columns that end in `_low` and `_high` are 95% intervals.

    Example:
        >>> survey_estimates(dunnock.Survey("results"))[["label", "precision", "recall", "recall_low", "recall_high"]]
    """
    return estimates_table(fair_sample(survey), Stretches(survey), precision)


def estimates_table(sample: Sample, stretches: Stretches, wanted: float) -> pd.DataFrame:
    recall = _recall_table(stretches, sample.judged)
    undetected = {label: np.zeros(1, int) for label in recall["label"]}
    table = precision_table(Sample(undetected | sample.counts, sample.judged), wanted)
    return table.merge(recall, on="label", how="left") if len(recall) else table


def _recall_table(stretches: Stretches, judged: pd.DataFrame) -> pd.DataFrame:
    decisions = survey_decisions(stretches.survey)
    # A bird that the reviewer cannot make out is not one that the model missed.
    decisions = decisions[is_stretch(decisions) & ~decisions["verdict"].isin(["marked", "disputed"])]
    decisions = decisions.assign(
        start_s=decisions["seen_start_s"],
        end_s=decisions["seen_start_s"],
        is_there=(decisions["label"] == decisions["proposed"]) & ~decisions["verdict"].isin(PENDING),
    )
    rows = []
    for label, own in stretches.under(decisions).groupby("proposed"):
        is_there = dict(zip(own["stretch"], own["is_there"], strict=True))
        missed = [_undetected(stratum, is_there) for stratum in stretches.strata(str(label))]
        found = _detected(stretches, str(label), judged[judged["label"] == label])
        counts = sum(each.seen for each in missed), sum(each.hits for each in missed)
        rows.append((label, *counts, *estimate_recall(found, missed)))
    return pd.DataFrame(rows, columns=_COLUMNS)


def estimate_recall(found: Tally, missed: Sequence[Tally]) -> tuple[float, float, float]:
    """Give recall and its 95% interval, or NaN if a stratum has too few reviewed stretches or none holds the bird.

    The interval melds the strata's exact intervals (Fay, Proschan and Brittain 2015). So it stays wide where a large
    stratum was sampled thinly, even if the sample held no bird.
    """
    strata = [found, *missed]
    if any(each.trials < FEWEST and round(each.size - each.seen) for each in strata):
        return np.nan, np.nan, np.nan
    totals = [each.hits * each.size / each.seen if each.seen else 0.0 for each in strata]
    if not sum(totals):
        return np.nan, np.nan, np.nan
    rng = np.random.default_rng(0)

    def bound(is_upper: bool) -> float:
        hits = _draw_total(found, is_upper, rng)
        everything = hits + sum(_draw_total(each, not is_upper, rng) for each in missed)
        shares = np.divide(hits, everything, out=np.full(_DRAWS, float(is_upper)), where=everything > 0)
        return float(np.quantile(shares, 0.975 if is_upper else 0.025))

    return totals[0] / sum(totals), bound(is_upper=False), bound(is_upper=True)


def _draw_total(tally: Tally, is_upper: bool, rng: np.random.Generator) -> Floats:
    """Draw how many of a stratum's stretches hold the bird. As in an exact interval, one added trial widens it."""
    successes = tally.trials * tally.hits / tally.seen if tally.seen else 0.0
    failures = max(tally.trials - successes, 0.0)
    rates = rng.beta(successes + is_upper + 1e-9, failures + (not is_upper) + 1e-9, _DRAWS)
    return np.asarray(tally.hits + rng.binomial(max(round(tally.size - tally.seen), 0), rates), float)


def _undetected(stratum: Stratum, is_there: Mapping[int, bool]) -> Tally:
    """Tally a stratum's sample up to its first undecided stretch. Skipping may have biased the part after that."""
    is_decided = np.isin(stratum.sample, list(is_there))
    seen = int(np.append(is_decided, False).argmin())
    return Tally(stratum.size, seen, sum(bool(is_there[number]) for number in stratum.sample[:seen]), seen)


def _detected(stretches: Stretches, label: str, judged: pd.DataFrame) -> Tally:
    """Tally the stretches with a detection. Each detection counts as its share of those in its stretch."""
    detected = stretches.detected[stretches.detected.index.isin([label], "label")].droplevel("label")
    judged = stretches.under(judged)
    shares = (1 / judged["stretch"].map(detected)).fillna(0).to_numpy(float)
    if not shares.any():
        return Tally(len(detected), 0, 0, 0)
    right = float(shares[judged["right"].to_numpy(bool)].sum())
    return Tally(len(detected), float(shares.sum()), right, effective_songs(shares, judged["song"].to_numpy()))
