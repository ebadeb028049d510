"""Confidence intervals that allow for neighbouring bouts and recordings being alike."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from dunnock.arrays import Floats, Ints

BLOCKS = 5
"""Fewer blocks would allow for slower changes between sessions, but make every interval wider."""


def block_numbers(units: "pd.Series[str] | pd.Series[int]") -> Ints:
    """Number each row's block: one of up to BLOCKS equal runs of the bouts or recordings, in sorted order."""
    numbers, distinct = pd.factorize(units, sort=True)
    return np.asarray(numbers * min(BLOCKS, len(distinct)) // len(distinct))


def jackknife_interval(sums: Floats, statistic: Callable[[Floats], float]) -> tuple[float, float]:
    """Give a 95% interval for a statistic of the total of `sums`, which has a row for each block; NaN for one block.

    Each block is left out in turn, which also estimates the bias.
    """
    count, total = len(sums), sums.sum(axis=0)
    if count < 2:
        return np.nan, np.nan
    value, left_out = statistic(total), np.array([statistic(total - block) for block in sums])
    corrected = value + (count - 1) * (value - left_out.mean())
    half_width = stdtrit(count - 1, 0.975) * np.sqrt((count - 1) * left_out.var())
    return min(value, corrected - half_width), max(value, corrected + half_width)
