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
            # A part that is all zeros was not heard, and says nothing.
            total = total + share * part.scores(own) * own.any(axis=1, keepdims=True)
        return total
