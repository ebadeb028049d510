"""Frame log-likelihoods under one diagonal Gaussian mixture per class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dunnock.arrays import Floats
from dunnock.dsp.lanes import LANES, load, spread, store
from dunnock.errors import UsageError
from dunnock.jit import jit

_ROWS = 31 * LANES  # scored at once; a power of two would have them fight over cache lines
_ABSENT = -1e30  # the log weight of a component that a class does not use


@dataclass(frozen=True, eq=False)
class GmmScorer:
    """`weights` has shape (classes, components), with zeros where a class has fewer; the rest add an axis of values."""

    weights: Floats
    means: Floats
    variances: Floats

    def __post_init__(self) -> None:
        shape = np.shape(self.means)
        if len(shape) != 3 or 0 in shape or np.shape(self.variances) != shape or np.shape(self.weights) != shape[:2]:
            raise UsageError("the weights, means and variances of the mixtures do not fit together")
        finite = all(np.isfinite(part).all() for part in (self.weights, self.means, self.variances))
        if not (finite and self.variances.min() > 0 and self.weights.min() >= 0 and self.weights.any(axis=1).all()):
            raise UsageError("expected finite mixtures with positive weights and variances")

    @cached_property
    def _centre(self) -> Floats:
        """Squares are expanded about the middle of the data, where float32 loses least."""
        return np.asarray(np.einsum("ck,ckd->d", self.weights, self.means) / self.weights.sum())

    @cached_property
    def _coefficients(self) -> Floats:
        coefficients = log_joint_coefficients(self.weights, self.means - self._centre, self.variances)
        return np.ascontiguousarray(coefficients, np.float32)

    def scores(self, values: Floats) -> Floats:
        classes, _, width = self.means.shape
        if values.shape[1] != width:
            raise UsageError(f"expected {width} values per frame, got {values.shape[1]}")
        scores = np.empty((len(values), classes), np.float32)
        for start in range(0, len(values), _ROWS):
            rows = (values[start : start + _ROWS] - self._centre).astype(np.float32)
            terms = np.zeros((1 + 2 * width, _ROWS), np.float32)
            terms[:, : len(rows)] = quadratic_terms(rows)
            largest, total = _scaled_sums(self._coefficients, terms)
            scores[start : start + _ROWS] = (largest + np.log(total)).T[: len(rows)]
        return scores


def quadratic_terms(values: Floats) -> Floats:
    """Shape (1 + 2 × values, rows): 1, x and x². A Gaussian's logarithm is linear in these."""
    return np.vstack([np.ones(len(values), values.dtype), values.T, values.T**2])


def log_joint_coefficients(weights: Floats, means: Floats, variances: Floats) -> Floats:
    """What to multiply `quadratic_terms` by for log(weight × density) of each component."""
    log_weights = np.log(weights, out=np.full(weights.shape, _ABSENT), where=weights > 0)
    constant = log_weights - (np.log(2 * np.pi * variances) + means**2 / variances).sum(axis=-1) / 2
    return np.concatenate([constant[..., None], means / variances, -0.5 / variances], axis=-1)


@jit
def _scaled_sums(coefficients: Floats, terms: Floats) -> tuple[Floats, Floats]:
    """For each class and row, over its components' log joints x: the largest, and the sum of exp(x − largest)."""
    classes, components, _ = coefficients.shape
    rows = terms.shape[1]
    largest = np.full((classes, rows), -np.inf, np.float32)
    total = np.zeros((classes, rows), np.float32)
    joint = np.empty((components, rows), np.float32)
    for label in range(classes):
        _multiply(coefficients[label], terms, joint)
        top, sums = largest[label], total[label]
        for component in range(components):
            values = joint[component]
            for row in range(rows):
                top[row] = max(top[row], values[row])
        for component in range(components):
            values = joint[component]
            for row in range(rows):
                sums[row] += _exp_of_negative(values[row] - top[row])
    return largest, total


@jit
def _multiply(left: Floats, right: Floats, product: Floats) -> None:
    """left @ right, six rows at a time in registers, so that each class is finished while it is in the cache."""
    groups, last = right.shape[1] // LANES, len(left) - 1
    source, target = right.reshape(-1, LANES), product.reshape(-1, LANES)
    for group in range(groups):
        for a in range(0, len(left), 6):
            b, c, d, e, f = min(a + 1, last), min(a + 2, last), min(a + 3, last), min(a + 4, last), min(a + 5, last)
            sum_a = sum_b = sum_c = sum_d = sum_e = sum_f = spread(0.0)
            for term in range(len(right)):
                x = load(source, term * groups + group)
                sum_a, sum_b = sum_a + spread(left[a, term]) * x, sum_b + spread(left[b, term]) * x
                sum_c, sum_d = sum_c + spread(left[c, term]) * x, sum_d + spread(left[d, term]) * x
                sum_e, sum_f = sum_e + spread(left[e, term]) * x, sum_f + spread(left[f, term]) * x
            for row, total in ((a, sum_a), (b, sum_b), (c, sum_c), (d, sum_d), (e, sum_e), (f, sum_f)):
                store(target, row * groups + group, total)


@jit
def _exp_of_negative(x: np.float32) -> np.float32:
    """exp(x / 32) by its series, to the 32nd power: within 1e-5, and unlike `np.exp` Numba can vectorise it."""
    one = np.float32(1)
    y = max(x, np.float32(-20)) * np.float32(1 / 32)
    tail = np.float32(1 / 6) + y * (np.float32(1 / 24) + y * np.float32(1 / 120))
    power = one + y * (one + y * (np.float32(1 / 2) + y * tail))
    for _ in range(5):
        power *= power
    return power
