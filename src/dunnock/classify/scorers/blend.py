"""Scoring with several classifiers, each on its own columns."""

from dataclasses import dataclass

import numpy as np

from dunnock.arrays import Floats
from dunnock.classify.scorers.base import Scorer


@dataclass(frozen=True, eq=False)
class BlendScorer:
    """The sum of the parts' scores times their shares. Each takes the next `widths` columns."""

    parts: tuple[Scorer, ...] = ()
    widths: tuple[int, ...] = ()
    shares: tuple[float, ...] = ()

    def scores(self, values: Floats) -> Floats:
        if not self.parts:
            return np.zeros((len(values), 0))
        total = np.zeros(1)
        blocks = np.split(values, np.cumsum(self.widths), axis=1)[:-1]
        for part, own, share in zip(self.parts, blocks, self.shares, strict=True):
            # The boxes of a window share its embedding. A part that is all zeros was not computed, and scores 0.
            is_new = np.r_[True, (own[1:] != own[:-1]).any(axis=1)][: len(own)]
            scores = part.scores(own[is_new]) * own[is_new].any(axis=1, keepdims=True)
            total = total + share * scores[np.cumsum(is_new) - 1]
        return total
