"""Runs of consecutive frames, as rows of (first, stop)."""

import numpy as np

from dunnock.arrays import Bools, Ints


def find_runs(chosen: Bools) -> Ints:
    return np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)


def join_runs(runs: Ints, gap: float) -> Ints:
    """Join the runs that are less than `gap` frames apart."""
    kept = np.ones(runs.shape, dtype=bool)
    kept[1:, 0] = kept[:-1, 1] = runs[1:, 0] - runs[:-1, 1] >= gap
    return runs[kept].reshape(-1, 2)


def longest_between(marks: Bools) -> int:
    """Count the most frames from one marked frame, or from either end, to the next."""
    return int(np.diff(np.flatnonzero(np.r_[True, marks, True])).max())
