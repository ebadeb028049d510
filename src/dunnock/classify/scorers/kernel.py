"""Scoring with a fitted kernel machine."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dunnock.arrays import Floats
from dunnock.errors import UsageError

BATCH_ROWS = 2048


def gaussian_kernel(rows: Floats, centres: Floats, gamma: float, centre_squares: Floats | None = None) -> Floats:
    """Return exp(−gamma ‖row − centre‖²), shape (rows, centres). Pass the centres' squared lengths to save time."""
    kernel: Floats = (rows * (2 * gamma)) @ centres.T
    kernel -= gamma * _squared_lengths(rows)[:, None]
    kernel -= gamma * (_squared_lengths(centres) if centre_squares is None else centre_squares)
    return np.exp(np.minimum(kernel, 0, out=kernel), out=kernel)


def _squared_lengths(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


@dataclass(frozen=True, eq=False)
class KernelScorer:
    """score = Σ weights × exp(−gamma ‖(row − mean) @ projection − centre‖²): near 1 for a class, near 0 otherwise."""

    mean: Floats
    projection: Floats
    centres: Floats
    gamma: float
    weights: Floats

    def __post_init__(self) -> None:
        if self.projection.shape != (len(self.mean), self.centres.shape[1]) or len(self.weights) != len(self.centres):
            raise UsageError("the kernel machine's arrays do not fit each other")

    def scores(self, values: Floats) -> Floats:
        scores = np.empty((len(values), self.weights.shape[1]))
        for start in range(0, len(values), BATCH_ROWS):
            rows = (values[start : start + BATCH_ROWS] - self.mean) @ self.projection
            kernel = gaussian_kernel(rows, self.centres, self.gamma, self._centre_squares)
            scores[start : start + BATCH_ROWS] = kernel @ self.weights
        return scores

    @cached_property
    def _centre_squares(self) -> Floats:
        return _squared_lengths(self.centres)


@dataclass(frozen=True, eq=False)
class NearScorer:
    """A kernel machine without a projection. It scores 0 for a row that is far from all of its few centres."""

    centres: Floats
    gamma: float
    weights: Floats

    def scores(self, values: Floats) -> Floats:
        return gaussian_kernel(values, self.centres, self.gamma) @ self.weights
