"""Precision against the threshold, from detections that labels or a reviewer have judged."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dunnock.arrays import Floats
from dunnock.errors import UsageError
from dunnock.evaluation.metrics import ratio

Z_95 = 1.959963984540054


class PrecisionCurve(NamedTuple):
    """One point per distinct probability, highest first: what keeping everything at or above it gives."""

    threshold: Floats
    precision: Floats
    hits: Floats


def wilson_interval(right: float, count: float) -> tuple[float, float]:
    """Compute Wilson's 95% interval of a share of independent trials; 0 to 1 when there are none."""
    if count <= 0:
        return 0.0, 1.0
    centre = (right + Z_95**2 / 2) / (count + Z_95**2)
    half = Z_95 * (max(right * (count - right), 0) / count + Z_95**2 / 4) ** 0.5 / (count + Z_95**2)
    return 0.0 if right <= 0 else float(centre - half), 1.0 if right >= count else float(centre + half)


def precision_curve(probability: ArrayLike, correct: ArrayLike, weights: ArrayLike | None = None) -> PrecisionCurve:
    """Compute precision at each threshold. Positive `weights` say how many detections each judged one stands for."""
    negated, place = np.unique(-np.asarray(probability, np.float64), return_inverse=True)
    weight = np.ones(len(place)) if weights is None else np.asarray(weights, np.float64)
    hits = np.bincount(place, weight * np.asarray(correct, bool)).cumsum(dtype=np.float64)
    return PrecisionCurve(-negated, hits / np.bincount(place, weight).cumsum(), hits)


def average_precision(probability: ArrayLike, correct: ArrayLike, true: int) -> float:
    """Give the mean, over `true` events, of the precision at which each is found; 0 for one that never is.

    Args:
        probability: Of each detection, shape (n,).
        correct: Whether each is a hit, shape (n,).
        true: How many events there were to find. With none, the result is NaN.

    Example:
        >>> average_precision([0.9, 0.6, 0.3], [True, False, True], true=4)
    """
    curve = precision_curve(probability, correct)
    return ratio(float(np.diff(curve.hits, prepend=0) @ curve.precision), true)


def threshold_for_precision(
    probability: ArrayLike, correct: ArrayLike, wanted: float, weights: ArrayLike | None = None
) -> float | None:
    """Find the threshold that keeps the most right detections at the wanted precision or better, or else None.

    Of thresholds that keep equally many, it is the highest.
    """
    check_precision(wanted)
    curve = precision_curve(probability, correct, weights)
    reached = np.flatnonzero(curve.precision >= wanted - 1e-12)
    return float(curve.threshold[reached[curve.hits[reached].argmax()]]) if len(reached) else None


def check_precision(wanted: float) -> None:
    if not 0 < wanted <= 1:
        raise UsageError(f"expected a precision above 0 and at most 1, such as 0.9; got {wanted:g}")
