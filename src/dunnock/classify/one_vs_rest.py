"""Turning each class's score into a probability of its own, so that two birds in one box can both be likely."""

from dataclasses import dataclass

import numpy as np

from dunnock.arrays import Floats, Ints
from dunnock.errors import UsageError

_LEAST_SPREAD = 0.03  # About the least among real birds. Below it, a trace of a class in another sound would do.
_LEAST_LOGIT = -600  # Its exponential still fits a float.


@dataclass(frozen=True, eq=False)
class OneVsRestCalibration:
    """probability = sigmoid(slope × (z − even_odds_z)), where z is a score over its class's spread.

    The scores are those of a kernel machine: near 1 for a class, and near 0 otherwise. A spread says how high other
    sounds score for the class, as in the Z-norm of speaker verification. So a varied song, which many sounds resemble
    a little, needs a higher score than a plain call.

    A score is first lowered by the share that it lies behind the sound's best, since a description also holds a little
    of the birds that sing nearby.
    """

    spreads: Floats
    slope: float
    even_odds_z: float

    def __post_init__(self) -> None:
        if self.spreads.ndim != 1 or not (self.spreads > 0).all():
            raise UsageError("expected a positive spread for each class")

    def probabilities(self, scores: Floats, classes: int, odds: Floats | float = 1.0) -> Floats:
        """Give shape (n, classes), whose rows need not sum to 1. `odds` scales each sound's odds of every class."""
        scores = scores[:, :classes]
        behind = scores.max(axis=1, keepdims=True) - scores
        z = scores * (1 - behind).clip(0) / self.spreads
        logits = self.slope * (z - self.even_odds_z) + np.log(odds)[..., None]
        return np.asarray(1 / (1 + np.exp(-logits.clip(_LEAST_LOGIT))))


def score_spreads(scores: Floats, targets: Ints, weights: Floats, classes: int) -> Floats:
    """Return each class's root mean square score on the held-out sounds of other classes. Negative scores count 0."""
    spreads = np.zeros(classes)
    for column in range(classes):
        is_other = (targets != column) & ~np.isnan(scores[:, column])
        if weights[is_other].any():
            spreads[column] = np.sqrt(np.average(scores[is_other, column].clip(0) ** 2, weights=weights[is_other]))
    return spreads.clip(_LEAST_SPREAD)
