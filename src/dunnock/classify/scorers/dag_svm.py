"""Walking a fitted decision DAG of SVMs (Platt, Cristianini and Shawe-Taylor 2000)."""

import math
from dataclasses import dataclass

import numpy as np

from dunnock.arrays import Floats, Ints
from dunnock.errors import UsageError

_BLOCK = 1 << 20  # kernel values held at once
_LEAST_MARGIN = 1e-6  # keeps the winner of a tied node ahead
_FARTHEST = -40.0  # a smaller exponent changes nothing, and leads to slow denormal numbers


def log_kernel(left: Floats, right: Floats) -> Floats:
    """−‖x − y‖² / 2 for every row x of `left` and y of `right`."""
    products = left @ right.T
    products -= np.einsum("ij,ij->i", left, left)[:, None] / 2
    products -= np.einsum("ij,ij->i", right, right) / 2
    return products


def gaussian(exponents: Floats) -> Floats:
    """The kernel from its logarithm, in place."""
    return np.exp(np.clip(exponents, _FARTHEST, 0, out=exponents), out=exponents)


@dataclass(frozen=True, eq=False)
class DagScorer:
    """One SVM for each pair of classes a < b, in the order (0, 1), (0, 2), …; a positive value favours b.

    Node p sees a row x as (x − centres[p]) × scales[p], which has σ folded in. Its support vectors are
    `vectors[support[s]]`, with `coefficients[s]`, for s in `bounds[p]:bounds[p + 1]`.
    """

    vectors: Floats
    support: Ints
    coefficients: Floats
    bounds: Ints
    biases: Floats
    centres: Floats
    scales: Floats

    def __post_init__(self) -> None:
        fits = (
            self.vectors.ndim == 2
            and self.biases.shape == (math.comb(self.class_count, 2),)
            and self.centres.shape == self.scales.shape == (self.biases.size, self.vectors.shape[1])
            and self.support.shape == self.coefficients.shape == (self.support.size,)
            and self.bounds.shape == (self.biases.size + 1,)
            and self.support.dtype.kind == self.bounds.dtype.kind == "i"
            and (self.bounds[0], self.bounds[-1]) == (0, self.support.size)
            and (np.diff(self.bounds) > 0).all()
            and ((self.support >= 0) & (self.support < len(self.vectors))).all()
        )
        numbers = (self.vectors, self.coefficients, self.biases, self.centres, self.scales)
        if not fits or not all(np.isfinite(array).all() for array in numbers):
            raise UsageError("the arrays of the SVMs do not fit together")

    @property
    def class_count(self) -> int:
        return math.isqrt(2 * self.biases.size) + 1

    def pair_decisions(self, values: Floats, first: int, second: int) -> Floats:
        """The decision values of the SVM for classes `first` < `second`."""
        node = first * (2 * self.class_count - first - 3) // 2 + second - 1
        own = slice(self.bounds[node], self.bounds[node + 1])
        vectors = self.vectors.take(self.support[own], axis=0).astype(values.dtype, copy=False)
        vectors -= self.centres[node]
        vectors *= self.scales[node]
        scaled = (values - self.centres[node]) * self.scales[node]
        step = _BLOCK // len(vectors) + 1
        decisions = np.empty(len(values))
        for start in range(0, len(values), step):
            kernel = gaussian(log_kernel(scaled[start : start + step], vectors))
            decisions[start : start + step] = kernel @ self.coefficients[own]
        return np.asarray(decisions + self.biases[node])

    def scores(self, values: Floats) -> Floats:
        """Each rejected class scores minus the margin that it lost by; the winner scores its narrowest win."""
        if values.shape[1] != self.vectors.shape[1]:
            raise UsageError(f"expected {self.vectors.shape[1]} features, got {values.shape[1]}")
        values = values.astype(np.result_type(values, np.float32), copy=False)
        scores = np.full((len(values), self.class_count), np.inf)
        # The classes still in the running are always a range, which each node shortens at one end.
        firsts = np.zeros(len(values), dtype=np.int64)
        everyone = np.arange(len(values))
        for span in range(self.class_count - 1, 0, -1):
            decisions = np.empty(len(values))
            for first in np.unique(firsts).tolist():
                here = firsts == first
                decisions[here] = self.pair_decisions(values[here], first, first + span)
            second_wins = decisions > 0
            winners, losers = firsts + span * second_wins, firsts + span * ~second_wins
            margins = np.maximum(np.abs(decisions), _LEAST_MARGIN)
            scores[everyone, winners] = np.minimum(scores[everyone, winners], margins)
            scores[everyone, losers] = -margins
            firsts += second_wins
        return scores
