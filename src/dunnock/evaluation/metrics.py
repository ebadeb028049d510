"""Scores of names: shares with their intervals, calibration and the syllable error rate. Empty input gives NaN."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from dunnock.arrays import Floats
from dunnock.evaluation.precision import wilson_interval


class Share(NamedTuple):
    value: float
    low: float
    high: float


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


def grouped_share(correct: ArrayLike, groups: ArrayLike, weights: ArrayLike | None = None) -> Share:
    """The share that is right, with a 95% interval that knows that the members of a group fare alike.

    It is Wilson's interval at the number of independent trials that would vary as much as the groups do, lowered
    by Student's t where the groups are few. Only groups that hold the rarer outcome witness how alike members are;
    the fewer they are, the closer each group comes to counting as a single trial.
    """
    right = np.asarray(correct, np.float64)
    if not len(right):
        return Share(math.nan, math.nan, math.nan)
    weight = np.ones(len(right)) if weights is None else np.asarray(weights, np.float64)
    value = float(np.average(right, weights=weight))
    weight = weight / weight.sum()
    group = np.unique(groups, return_inverse=True)[1]
    count = int(group.max()) + 1
    if count == 1:
        return Share(value, 0.0, 1.0)
    # Each of these is a variance of the share over that of a single trial.
    if_alike = (np.bincount(group, weight) ** 2).sum()
    witnesses = min(len(np.unique(group[right == outcome])) for outcome in (0, 1))
    observed = 0.0
    if witnesses:
        variance = (np.bincount(group, weight * (right - value)) ** 2).sum() * count / (count - 1)
        observed = max(variance / (value * (1 - value)), (weight**2).sum())
        observed *= (stdtrit(count - 1, 0.975) / stdtrit(len(right) - 1, 0.975)) ** 2
    trials = (witnesses + 1) / (witnesses * observed + if_alike)
    return Share(value, *wilson_interval(value * trials, trials))


def class_weights(labels: ArrayLike) -> Floats:
    """Weights under which a mean over examples is the mean over classes."""
    _, label, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return np.asarray(1 / sizes[label])


def calibration_error(probability: ArrayLike, correct: ArrayLike, *, bins: int = 10) -> float:
    """The gap between the top label's probability and how often it is right, averaged over bins of equal width."""
    claimed = np.asarray(probability, np.float64)
    place = np.minimum((claimed * bins).astype(int), bins - 1)
    return ratio(np.abs(np.bincount(place, claimed - np.asarray(correct, bool))).sum(), len(claimed))


def edit_distance(true: Sequence[Hashable], found: Sequence[Hashable]) -> int:
    """The fewest insertions, deletions and substitutions that turn one sequence into the other.

    Myers's bit-parallel method, on Python's long integers, since a day of song has tens of thousands of syllables.
    """
    places: dict[Hashable, int] = {}
    for place, symbol in enumerate(true):
        places[symbol] = places.get(symbol, 0) | 1 << place
    every = (1 << len(true)) - 1
    rises, falls = every, 0
    for symbol in found:
        equal = places.get(symbol, 0) | falls
        level = (((equal & rises) + rises) ^ rises) | equal
        rises_across = (falls | ~(level | rises)) << 1 | 1
        falls_across = (rises & level) << 1
        rises, falls = (falls_across | ~(level | rises_across)) & every, rises_across & level & every
    return len(found) + rises.bit_count() - falls.bit_count()


def syllable_error_rate(songs: Iterable[tuple[Sequence[Hashable], Sequence[Hashable]]]) -> float:
    """From (true, found) labels of each recording in time order: all their edits over all the true syllables."""
    counts = [(edit_distance(true, found), len(true)) for true, found in songs]
    return ratio(sum(edits for edits, _ in counts), sum(length for _, length in counts))
