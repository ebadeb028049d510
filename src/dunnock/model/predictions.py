"""The results of each step on a chunk: described boxes, their scores, and the predictions made from those."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from dunnock.arrays import Bools, Boxes, Floats, Ints
from dunnock.describe.base import Described

# Beside each box's likeliest class, less likely ones than these would only fill a survey's store.
_LEAST_FURTHER_NAME, _LEAST_CANDIDATE = 0.1, 0.001


class DescribedChunk(NamedTuple):
    """The described boxes of one chunk, in order of start. `own` marks those in its core, and not in a margin."""

    boxes: Boxes
    described: Described
    own: Bools


class Scored(NamedTuple):
    """Boxes with their scores and probabilities. A box that could not be scored has NaN scores and probability 0."""

    boxes: Boxes
    scores: Floats
    prominence: Floats
    probabilities: Floats

    def take(self, rows: Bools) -> "Scored":
        return Scored._make(column[rows] for column in self)


class Predictions(NamedTuple):
    """Each box's likeliest class and its probability, before any threshold; −1 and 0 where nothing could be scored.

    A box that may hold further birds is repeated for each, the likeliest first.
    """

    boxes: Boxes
    best: Ints
    probability: Floats

    @classmethod
    def of(cls, boxes: Boxes, probabilities: Floats) -> Self:
        best = np.where(probabilities.any(axis=1), probabilities.argmax(axis=1), -1)
        return cls(boxes, best, probabilities.max(axis=1))

    @classmethod
    def of_several(cls, boxes: Boxes, probabilities: Floats, is_further: Bools) -> "Predictions":
        """Give each box its likeliest class, and then the others that `is_further` marks."""
        likeliest = cls.of(boxes, probabilities)
        rows, classes = np.nonzero(is_further & (np.arange(probabilities.shape[1]) != likeliest.best[:, None]))
        both = cls.join([likeliest, cls(boxes[rows], classes, probabilities[rows, classes])])
        box_numbers = np.r_[np.arange(len(boxes)), rows]
        return both.take(np.lexsort([-both.probability, box_numbers]))

    @classmethod
    def join(cls, parts: Sequence["Predictions"]) -> Self:
        nothing = np.empty((0, 4)), np.empty(0, int), np.empty(0)
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def take(self, rows: Ints) -> "Predictions":
        return Predictions._make(column[rows] for column in self)

    def named(self, thresholds: Floats) -> Bools:
        """Mark the predictions that reach their class's threshold."""
        return np.asarray((self.best >= 0) & (self.probability >= thresholds[self.best]))

    def is_likeliest(self) -> Bools:
        """Mark the first prediction of each box."""
        # Boxes of two recordings may be equal and follow each other here, but then so are their classes.
        is_first = np.ones(len(self.best), bool)
        is_first[1:] = (self.boxes[1:] != self.boxes[:-1]).any(axis=1) | (self.best[1:] == self.best[:-1])
        return is_first

    def listed(self, thresholds: Floats, keep_unknown: bool) -> Bools:
        """Mark the predictions that get a row: the named ones and, with `keep_unknown`, each unnamed box's first."""
        named = self.named(thresholds)
        if not keep_unknown:
            return named
        is_first = self.is_likeliest()
        box = np.cumsum(is_first) - 1
        box_is_named = np.isin(box, box[named])
        # A prediction without a band is about a whole window, which gets a row only if it is named.
        return np.asarray(named | (is_first & ~box_is_named & ~np.isnan(self.boxes[:, 2])))


def further_names(probabilities: Floats, stretches: Floats) -> Bools:
    """Mark the pairs of a box and a class that are worth keeping, even if another class is likelier there.

    Each class's likeliest box in a stretch is kept, so that recordings can be ranked for a bird that never comes first.
    """
    is_kept = probabilities >= _LEAST_FURTHER_NAME
    for stretch in np.unique(stretches):
        rows = np.flatnonzero(stretches == stretch)
        own = probabilities[rows]
        is_kept[rows[own.argmax(axis=0)], np.arange(own.shape[1])] |= own.max(axis=0) >= _LEAST_CANDIDATE
    return is_kept
