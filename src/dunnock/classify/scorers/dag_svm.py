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
    """Return −‖x − y‖² / 2 for every row x of `left` and y of `right`."""
    products = left @ right.T
    products -= np.einsum("ij,ij->i", left, left)[:, None] / 2
    products -= np.einsum("ij,ij->i", right, right) / 2
    return products


def gaussian(exponents: Floats) -> Floats:
    """Turn the kernel's logarithm into the kernel, in place."""
    return np.exp(np.clip(exponents, _FARTHEST, 0, out=exponents), out=exponents)


def branch_sides(branches: Ints) -> list[tuple[list[int], list[int]]]:
    """List the classes on either side of each branching of a `likeness_tree`."""
    below = [[target] for target in range(len(branches) + 1)]
    for first, second in branches:
        below.append(below[first] + below[second])
    return [(below[first], below[second]) for first, second in branches]


@dataclass(frozen=True, eq=False)
class DagScorer:
    """One SVM for each pair of classes a < b, in the order (0, 1), (0, 2), …; a positive value favours b.

    With the `branches` of a tree, there is instead one for each branching; positive favours its second side.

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
    branches: Ints | None = None

    def __post_init__(self) -> None:
        fits = (
            self.vectors.ndim == 2
            and self.biases.ndim == 1
            and (self.biases.size == math.comb(self.class_count, 2) if self.branches is None else self._is_tree())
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
        return (math.isqrt(2 * self.biases.size) if self.branches is None else self.biases.size) + 1

    def _is_tree(self) -> bool:
        """Check that every node but the root is joined once, and only after it was made."""
        branches, count = np.asarray(self.branches), self.biases.size
        if branches.shape != (count, 2) or branches.dtype.kind != "i":
            return False
        in_order = (branches.max(axis=1) <= count + np.arange(count)).all()
        return bool(in_order and np.array_equal(np.sort(branches, axis=None), np.arange(2 * count)))

    def pair_decisions(self, values: Floats, first: int, second: int) -> Floats:
        """Return the decision values of the SVM for classes `first` < `second`."""
        pairs_before = first * (2 * self.class_count - first - 3) // 2 + second - 1
        return self.node_decisions(values, pairs_before)

    def node_decisions(self, values: Floats, node: int) -> Floats:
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
        """Score each rejected class by minus the margin that it lost by, and the winner by its narrowest win."""
        if values.shape[1] != self.vectors.shape[1]:
            raise UsageError(f"expected {self.vectors.shape[1]} features, got {values.shape[1]}")
        values = values.astype(np.result_type(values, np.float32), copy=False)
        scores = np.full((len(values), self.class_count), np.inf)
        if self.branches is not None:
            for node, (first_side, second_side) in enumerate(branch_sides(self.branches)):
                lead = self.node_decisions(values, node)[:, None]
                lead = np.where(lead > 0, 1, -1) * np.maximum(np.abs(lead), _LEAST_MARGIN)
                scores[:, first_side] = np.minimum(scores[:, first_side], -lead)
                scores[:, second_side] = np.minimum(scores[:, second_side], lead)
            return scores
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
