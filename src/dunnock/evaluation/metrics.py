"""Scores of names: shares with their intervals, calibration and the syllable error rate. Empty input gives NaN."""

import math
from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtri, stdtrit

from dunnock.arrays import Floats, Ints

_DRAWS = 8000
_MOST_GROUPS = 400  # More are joined, which bounds the work and widens the interval only slightly.


class Share(NamedTuple):
    value: float
    low: float
    high: float


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


def grouped_share(correct: ArrayLike, groups: ArrayLike, weights: ArrayLike | None = None) -> Share:
    """Compute the share that is right, with a 95% interval for further groups that differ no more than these do.

    It is Clopper and Pearson's interval on as many trials as the answers are worth, after Korn and Graubard (1998):
    all of them where the groups fare alike, and down to one for each group where they do not.
    """
    right, weight, group = _trials(correct, groups, weights)
    if not len(right):
        return Share(math.nan, math.nan, math.nan)
    value = float(np.average(right, weights=weight))
    weight = weight / weight.sum()
    trials, count = 1 / (weight @ weight), group.max() + 1
    if count > 1 and 0 < value < 1:
        errors, sizes = np.bincount(group, weight * (right - value)), np.bincount(group, weight)
        design_effect = (errors @ errors * count / (count - 1)) / (value * (1 - value) / (trials - 1))
        # Few groups tell their spread only roughly, so it takes Student's quantile and not the normal one.
        roughness = (stdtrit(count - 1, 0.975) / ndtri(0.975)) ** 2
        trials = max(trials / (1 + roughness * max(design_effect - 1, 0)), 1 / (sizes @ sizes))
    hits, misses = trials * value, trials * (1 - value)
    low = betaincinv(hits, misses + 1, 0.025) if hits else 0.0
    high = betaincinv(hits + 1, misses, 0.975) if misses else 1.0
    return Share(value, float(low), float(high))


def cautious_share(correct: ArrayLike, groups: ArrayLike, weights: ArrayLike | None = None) -> Share:
    """Compute the share that is right, with a 95% interval that also allows for a kind of group not in the test.

    The bounds are quantiles of the Bayesian bootstrap over groups, with one more group that is all wrong for the lower
    bound and all right for the upper. Where each group is one trial, that is Clopper and Pearson's interval.
    """
    right, weight, group = _trials(correct, groups, weights)
    if not len(right):
        return Share(math.nan, math.nan, math.nan)
    value = float(np.average(right, weights=weight))
    weight, group = weight / weight.sum(), group % _MOST_GROUPS
    sizes = np.asarray(np.bincount(group, weight), np.float64)
    if len(sizes) == 1:
        return Share(value, 0.0, 1.0)
    shares = np.bincount(group, weight * right) / sizes
    return Share(value, _lower_bound(shares, sizes), 1 - _lower_bound(1 - shares, sizes))


def jackknife_interval(value: float, left_out: ArrayLike) -> tuple[float, float]:
    """Give a 95% interval for a figure, from its values without each group in turn. One group gives NaN."""
    others = np.asarray(left_out, np.float64)
    if len(others) < 2:
        return math.nan, math.nan
    half = float(stdtrit(len(others) - 1, 0.975) * np.sqrt((len(others) - 1) * others.var()))
    return value - half, value + half


def _trials(correct: ArrayLike, groups: ArrayLike, weights: ArrayLike | None) -> tuple[Floats, Floats, Ints]:
    right = np.asarray(correct, np.float64)
    weight = np.ones(len(right)) if weights is None else np.asarray(weights, np.float64)
    return right, weight, np.unique(groups, return_inverse=True)[1]


def _lower_bound(shares: Floats, sizes: Floats) -> float:
    """Compute the bootstrap's lower bound. The draws are fixed, so it never falls when a group's share rises."""
    draws = _exponential_draws()[: len(sizes) + 1]
    # The extra group is as large as the one that an answer typically belongs to.
    resampled = (sizes * shares) @ draws[:-1] / (np.r_[sizes, sizes @ sizes] @ draws)
    return float(np.quantile(resampled, 0.025))


@cache
def _exponential_draws() -> Floats:
    return np.random.default_rng(0).standard_exponential((_MOST_GROUPS + 1, _DRAWS))


def class_weights(labels: ArrayLike) -> Floats:
    """Give weights under which a mean over examples is the mean over classes."""
    _, label, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return np.asarray(1 / sizes[label])


def calibration_error(probability: ArrayLike, correct: ArrayLike, *, bins: int = 10) -> float:
    """Compute the mean gap between the top label's probability and its accuracy, over bins of equal width."""
    claimed = np.asarray(probability, np.float64)
    place = np.minimum((claimed * bins).astype(int), bins - 1)
    return ratio(np.abs(np.bincount(place, claimed - np.asarray(correct, bool))).sum(), len(claimed))


def edit_distance(true: Sequence[Hashable], found: Sequence[Hashable]) -> int:
    """Count the fewest insertions, deletions and substitutions that turn one sequence into the other.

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
    """Divide all edits by all true syllables, given each recording's (true, found) labels in time order."""
    counts = [(edit_distance(true, found), len(true)) for true, found in songs]
    return ratio(sum(edits for edits, _ in counts), sum(length for _, length in counts))
