"""Frame log-likelihoods under one diagonal Gaussian mixture per class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dunnock.arrays import Floats
from dunnock.errors import UsageError

_ROWS = 3000  # scored at once, so that they stay in the cache
_ABSENT = -1e30  # the log weight of a component that a class does not use


@dataclass(frozen=True, eq=False)
class GmmScorer:
    """One Gaussian mixture for each class.

    `weights` has shape (classes, components), with zeros where a class has fewer. `means` and `variances` have shape
    (classes, components, values).
    """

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
        """The mean of the data. Squares are expanded about it, since there float32 loses least."""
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
            block = slice(start, start + _ROWS)
            terms = quadratic_terms((values[block] - self._centre).astype(np.float32))
            for column, coefficients in enumerate(self._coefficients):
                largest, joints = scaled_exp(coefficients @ terms)
                scores[block, column] = largest + np.log(joints.sum(axis=0))
        return scores


def quadratic_terms(values: Floats) -> Floats:
    """Return 1, x and x², of shape (1 + 2 × values, rows). A Gaussian's logarithm is linear in these."""
    return np.vstack([np.ones(len(values), values.dtype), values.T, values.T**2])


def log_joint_coefficients(weights: Floats, means: Floats, variances: Floats) -> Floats:
    """Return the coefficients that turn `quadratic_terms` into log(weight × density) of each component."""
    log_weights = np.log(weights, out=np.full(weights.shape, _ABSENT), where=weights > 0)
    constant = log_weights - (np.log(2 * np.pi * variances) + means**2 / variances).sum(axis=-1) / 2
    return np.concatenate([constant[..., None], means / variances, -0.5 / variances], axis=-1)


def scaled_exp(log_joints: Floats) -> tuple[Floats, Floats]:
    """Return each column's maximum, and exp(value − maximum) in place. SciPy's `logsumexp` is four times slower."""
    largest = log_joints.max(axis=0)
    log_joints -= largest
    # The bound keeps clear of denormal numbers, which are slow, and in training leaves no component empty.
    return largest, np.exp(np.clip(log_joints, -40, 0, out=log_joints), out=log_joints)
