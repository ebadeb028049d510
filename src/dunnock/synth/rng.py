"""Random draws of the kinds that inventing a sound needs."""

import math
from collections.abc import Mapping
from typing import TypeVar

import numpy as np

Option = TypeVar("Option")


class Rng(np.random.Generator):
    def __init__(self, *seed: int) -> None:
        super().__init__(np.random.SFC64(seed))

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def between(self, low: float, high: float) -> float:
        """Draw a value that is uniform in the logarithm, as durations, pitches and levels are."""
        return float(low * (high / low) ** self.random())

    def factor(self, spread: float) -> float:
        """Draw a factor of about 1, with this standard deviation in the logarithm."""
        return math.exp(spread * self.standard_normal())

    def pick(self, odds: Mapping[Option, float]) -> Option:
        left = self.random() * sum(odds.values())
        for option, weight in odds.items():
            if (left := left - weight) < 0:
                return option
        return next(iter(odds))
