"""From rows to syllables, and from syllables to a recording."""

from typing import Literal, TypeAlias

import numpy as np

from dunnock.arrays import Floats, Ints

Pooling: TypeAlias = Literal["mean", "vote"]


def average_rows(row_scores: Floats, owner: Ints, count: int) -> Floats:
    """The mean score of each of `count` boxes; NaN for a box that has no rows."""
    scores = np.full((count, row_scores.shape[1]), np.nan)
    boxes, firsts, sizes = np.unique(owner, return_index=True, return_counts=True)
    if len(boxes):
        scores[boxes] = np.add.reduceat(row_scores, firsts, dtype=np.float64) / sizes[:, None]
    return scores


def pool(scores: Floats, pooling: Pooling) -> Floats:
    """One score per class from (syllables, classes); NaN if no syllable could be scored."""
    scores = scores[~np.isnan(scores[:, 0])]
    if not len(scores):
        return np.full(scores.shape[1], np.nan)
    mean: Floats = scores.mean(axis=0)
    if pooling == "mean":
        return mean
    votes = np.bincount(scores.argmax(axis=1), minlength=scores.shape[1])
    tie_break = 1e-3 * mean.argsort().argsort() / len(mean)
    # One abstention, so that a lone syllable is not a unanimous vote.
    return (votes + tie_break) / (len(scores) + 1.0)
