"""Pooling scores: from rows to syllables, and from syllables to a recording."""

from typing import Literal, TypeAlias

import numpy as np

from dunnock.arrays import Floats, Ints

Pooling: TypeAlias = Literal["mean", "rms", "rms-over-lowest", "vote"]


def average_rows(row_scores: Floats, owner: Ints, count: int) -> Floats:
    """Average the rows of each of `count` boxes. A box that has no rows gets NaN."""
    if np.array_equal(owner, np.arange(count)):
        return row_scores
    scores = np.full((count, row_scores.shape[1]), np.nan)
    boxes, firsts, sizes = np.unique(owner, return_index=True, return_counts=True)
    if len(boxes):
        scores[boxes] = np.add.reduceat(row_scores, firsts, dtype=np.float64) / sizes[:, None]
    return scores


def pool(scores: Floats, weights: Floats, pooling: Pooling) -> Floats:
    """Pool scores of shape (syllables, classes) into one for each class; NaN if no syllable could be scored."""
    scored = ~np.isnan(scores[:, 0])
    scores, weights = scores[scored], weights[scored]
    if not len(scores):
        return np.full(scores.shape[1], np.nan)
    if pooling == "rms-over-lowest":  # It suits distances and log-likelihoods too, which may all lie below 0.
        scores = scores - scores.min(axis=1, keepdims=True).clip(max=0)
    if pooling.startswith("rms"):  # A bird that is clear in a few syllables beats one that is vaguely like them all.
        return np.asarray(np.sqrt(np.average(scores.clip(0) ** 2, axis=0, weights=weights)))
    mean: Floats = np.average(scores, axis=0, weights=weights)
    if pooling == "mean":
        return mean
    votes = np.bincount(scores.argmax(axis=1), minlength=scores.shape[1])
    tie_break = 1e-3 * mean.argsort().argsort() / len(mean)
    # One abstention, so that a lone syllable is not a unanimous vote.
    return (votes + tie_break) / (len(scores) + 1.0)
