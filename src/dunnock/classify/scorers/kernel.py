"""Scoring with a fitted kernel machine."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dunnock.arrays import Floats
from dunnock.dsp.network import shipped
from dunnock.errors import UsageError

BATCH_ROWS = 2048
LARGEST_INTEGER = 63  # With more bits, the sums of products would overflow on processors with only AVX2.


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
            scores[start : start + BATCH_ROWS] = self._kernel(rows) @ self.weights
        return scores

    def _kernel(self, rows: Floats) -> Floats:
        return gaussian_kernel(rows, self.centres, self.gamma, self._centre_squares)

    @cached_property
    def _centre_squares(self) -> Floats:
        return _squared_lengths(self.centres)


@dataclass(frozen=True, eq=False)
class IntegerKernelScorer(KernelScorer):
    """A kernel machine whose projected rows and centres are rounded to small integers, which multiply much faster."""

    def _kernel(self, rows: Floats) -> Floats:
        rows = np.rint(rows)
        # A row that lies beyond the range is far from every centre, and its full length keeps it so.
        unsigned = (rows.clip(-LARGEST_INTEGER, LARGEST_INTEGER) + LARGEST_INTEGER).astype(np.uint8)
        (kernel,) = shipped("integer_product").run(left=unsigned, right=self._columns)
        kernel -= self._centre_offsets
        kernel -= _squared_lengths(rows)[:, None] / 2
        kernel *= 2 * self.gamma
        return np.asarray(np.exp(kernel, out=kernel))

    @cached_property
    def _columns(self) -> NDArray[np.int8]:
        return np.ascontiguousarray(self.centres.T, np.int8)

    @cached_property
    def _centre_offsets(self) -> Floats:
        """Give half of each centre's squared length, plus what making the rows unsigned added to its products."""
        centres = self.centres.astype(np.float32)
        return np.asarray(_squared_lengths(centres) / 2 + LARGEST_INTEGER * centres.sum(axis=1))


@dataclass(frozen=True, eq=False)
class NearScorer:
    """A kernel machine without a projection. It scores 0 for a row that is far from all of its few centres."""

    centres: Floats
    gamma: float
    weights: Floats

    def scores(self, values: Floats) -> Floats:
        return gaussian_kernel(values, self.centres, self.gamma) @ self.weights
