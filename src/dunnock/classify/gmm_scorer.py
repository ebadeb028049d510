"""Frame log-likelihoods under one diagonal Gaussian mixture per class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dunnock.arrays import Floats
from dunnock.errors import UsageError
from dunnock.jit import jit

_BLOCK_VALUES = 2**18  # component likelihoods held at once; they stay in the processor's cache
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
        return log_joint_coefficients(self.weights, self.means - self._centre, self.variances)

    def scores(self, values: Floats) -> Floats:
        classes, components, width = self.means.shape
        if values.shape[1] != width:
            raise UsageError(f"expected {width} values per frame, got {values.shape[1]}")
        dtype = np.result_type(values, np.float32)
        coefficients = self._coefficients.astype(dtype)
        scores = np.empty((len(values), classes), dtype)
        rows = 512
        together = max(1, _BLOCK_VALUES // (rows * components))
        for start in range(0, len(values), rows):
            terms = quadratic_terms((values[start : start + rows] - self._centre).astype(dtype))
            for first in range(0, classes, together):
                some = coefficients[first : first + together]
                joint = some.reshape(-1, len(terms)) @ terms
                largest, total = _scaled_sums(joint.reshape(len(some), components, -1))
                scores[start : start + rows, first : first + together] = (largest + np.log(total)).T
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
def _scaled_sums(joint: Floats) -> tuple[Floats, Floats]:
    """Over the middle axis: the largest x, and the sum of exp(x − largest)."""
    classes, components, rows = joint.shape
    largest = np.empty((classes, rows), joint.dtype)
    total = np.zeros((classes, rows), joint.dtype)
    for label in range(classes):
        top, sums = largest[label], total[label]
        for row in range(rows):
            top[row] = joint[label, 0, row]
        for component in range(1, components):
            values = joint[label, component]
            for row in range(rows):
                top[row] = max(top[row], values[row])
        for component in range(components):
            values = joint[label, component]
            for row in range(rows):
                sums[row] += _exp_of_negative(values[row] - top[row])
    return largest, total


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
