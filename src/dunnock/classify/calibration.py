"""Turning scores into probabilities that leave room for a sound that is none of the classes."""

from dataclasses import dataclass

import numpy as np

from dunnock.arrays import Bools, Floats, Ints
from dunnock.errors import UsageError

# For the slope, the bias, the two terms and the label noise. The first keeps the slope finite when every held-out
# example is right. The terms are held firmly, since a handful of negatives could otherwise upset the ranking.
_PRIOR_STRENGTH = np.array([0.02, 0.02, 4.0, 1.0, 0.02])
_MAX_STEPS = 100


@dataclass(frozen=True)
class Calibration:
    """A softmax over `slope` × each class's score and one more logit, for "none of them".

    That logit is linear in the median class score, which says what a wrong class gets on this sound,
    and in the reject class's score. The share `label_noise` is spread evenly, since even a sure score can be wrong.
    """

    slope: float
    none_bias: float
    none_per_median: float
    none_per_reject: float
    label_noise: float

    def __post_init__(self) -> None:
        if not 0 <= self.label_noise < 1:
            raise UsageError(f"expected label noise from 0 to below 1, got {self.label_noise}")

    def probabilities(self, scores: Floats, classes: int, odds: Floats | float = 1.0) -> Floats:
        """Return shape (n, classes), whose rows sum to under 1. `odds` scales each sound's odds of being any class."""
        scores, reject = _split_reject(scores, classes)
        none = self.none_bias + self.none_per_median * _median_score(scores) + self.none_per_reject * reject
        shares = _softmax(np.column_stack([self.slope * scores, none - np.log(odds)]))
        return np.asarray((1 - self.label_noise) * shares[:, :-1] + self.label_noise / shares.shape[1])


def fit_calibration(
    scores: Floats, targets: Ints, weights: Floats, classes: int, *, struck_out: float, most_label_noise: float = 0.0
) -> Calibration:
    """Fit a calibration to held-out scores by maximum likelihood. The target of a negative is `classes`.

    Each known sound is used again as a stranger, with its own class struck out: that is how a bird that the model
    never met would score. `struck_out` is the weight of those copies beside the originals.
    """
    scores, reject = _split_reject(scores, classes)
    median = _median_score(scores)
    scale = float(np.sqrt(np.mean((scores - median[:, None]) ** 2))) or 1.0
    # Solved on centred, unit-sized scores, so that one prior suits margins and log-likelihoods alike.
    reject_base = median if reject.any() else 0.0
    centre = float(median.mean())
    terms = np.column_stack([np.full(len(scores), scale), median - centre, reject - reject_base]) / scale
    relative = (scores - median[:, None]) / scale
    struck = np.zeros(scores.shape, bool)
    answers = targets
    if classes > 1:
        known = np.flatnonzero(targets < classes)
        struck = np.vstack([struck, targets[known, None] == np.arange(classes)])
        relative, terms = np.vstack([relative, relative[known]]), np.vstack([terms, terms[known]])
        answers, weights = np.r_[answers, np.full(len(known), classes)], np.r_[weights, struck_out * weights[known]]
    slope, bias, per_median, per_reject, label_noise = _maximise_likelihood(
        relative, terms, struck, answers, weights, most_label_noise
    )
    slope = max(slope, 1e-3)  # The classifier's own choice stays first, even where it is no better than chance.
    return Calibration(
        slope=slope / scale,
        none_bias=bias - per_median * centre / scale,
        none_per_median=(slope + per_median - (per_reject if reject.any() else 0.0)) / scale,
        none_per_reject=per_reject / scale,
        label_noise=label_noise,
    )


def _maximise_likelihood(
    relative: Floats, terms: Floats, struck: Bools, answers: Ints, weights: Floats, most_label_noise: float
) -> list[float]:
    from scipy.optimize import minimize  # Only training needs it, and it is slow to import.

    rows, even = np.arange(len(answers)), 1 / (relative.shape[1] + 1)
    start = np.array([1.0, 0.0, 0.0, 0.0, 0.0])

    def loss(theta: Floats) -> tuple[float, Floats]:
        slope, term_weights, label_noise = theta[0], theta[1:4], theta[4]
        shares = _softmax(np.column_stack([np.where(struck, -np.inf, slope * relative), terms @ term_weights]))
        right = shares[rows, answers]
        likelihood = (1 - label_noise) * right + label_noise * even + 1e-300
        value = -weights @ np.log(likelihood) + _PRIOR_STRENGTH @ (theta - start) ** 2 / 2

        error = shares
        error[rows, answers] -= 1
        pull = weights * ((1 - label_noise) * right + 1e-300) / likelihood
        per_slope = pull @ (error[:, :-1] * relative).sum(axis=1)
        per_term = (pull * error[:, -1]) @ terms
        per_label_noise = weights @ ((right - even) / np.maximum(likelihood, 1e-6))
        return float(value), np.r_[per_slope, per_term, per_label_noise] + _PRIOR_STRENGTH * (theta - start)

    bounds = [*[(None, None)] * 3, (0, None), (0, most_label_noise)]
    return [float(x) for x in minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": _MAX_STEPS}).x]


def _split_reject(scores: Floats, classes: int) -> tuple[Floats, Floats]:
    """Split scores into the classes' columns and the reject class's, which is last. Without one, that is zeros."""
    return scores[:, :classes], scores[:, classes:].sum(axis=1)


def _median_score(scores: Floats) -> Floats:
    """Return each row's lower median score: with two classes the loser's, and with one class 0."""
    if scores.shape[1] == 1:
        return np.zeros(len(scores))
    middle = (scores.shape[1] - 1) // 2
    return np.partition(scores, middle, axis=1)[:, middle]


def _softmax(logits: Floats) -> Floats:
    raised = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(raised / raised.sum(axis=1, keepdims=True))
