"""One Gaussian mixture per class, with diagonal covariances and equal priors (Jančovič and Köküer 2011)."""

import numpy as np
from sklearn.cluster import kmeans_plusplus
from sklearn.utils import check_random_state

from dunnock.arrays import Floats, Ints
from dunnock.classify.estimator import ScoringClassifier
from dunnock.classify.scorers.gmm import GmmScorer, log_joint_coefficients, quadratic_terms, scaled_exp
from dunnock.detect.base import check_ranges
from dunnock.parallel import map_threads

_TOLERANCE = 2e-3  # the gain in mean log-likelihood at which EM stops
_MOST_STEPS = 50
_OUTLIER_VARIANCE = 2.0  # times that of all rows


class GmmClassifier(ScoringClassifier):
    """A scikit-learn classifier whose scores are log-likelihoods, so that those of a syllable's frames add up.

    Args:
        n_components: Gaussians for each class.
        variance_floor: No variance falls below this share of that column's variance over all classes.
        outlier_share: The weight of one more, broad component that all classes share, so that no frame of noise can
            veto a class.
        fewest_rows: A class gets at most one component for this many of its rows.
        most_rows: A class with more rows than this for each component is sampled. With None, all are used.
        random_state: Seeds the sampling and the first means.

    Example:
        >>> GmmClassifier(n_components=8).fit(frames, labels).class_scores(new_frames).sum(axis=0)
    """

    def __init__(
        self,
        n_components: int = 32,
        *,
        variance_floor: float = 4e-3,
        outlier_share: float = 0.1,
        fewest_rows: int = 20,
        most_rows: int | None = 500,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.variance_floor = variance_floor
        self.outlier_share = outlier_share
        self.fewest_rows = fewest_rows
        self.most_rows = most_rows
        self.random_state = random_state

    def fit_scorer(self, values: Floats, targets: Ints, groups: Ints) -> GmmScorer:
        check_ranges(self, n_components=(1, np.inf), variance_floor=(1e-30, np.inf), outlier_share=(0, 0.999))
        check_ranges(self, fewest_rows=(1, np.inf), most_rows=(self.fewest_rows, np.inf))
        centre, spread = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
        spread[spread == 0] = 1
        seed = check_random_state(self.random_state).randint(2**31 - 1)

        def fit_class(target: int) -> tuple[Floats, Floats, Floats]:
            rows = np.random.default_rng(seed).permutation(np.flatnonzero(targets == target))
            sample = (values[rows[: (self.most_rows or len(rows)) * self.n_components]] - centre) / spread
            components = min(self.n_components, max(1, len(sample) // self.fewest_rows))
            return _fit_mixture(sample, components, self.variance_floor, seed)

        mixtures = list(map_threads(fit_class, range(targets.max() + 1)))
        components = max(len(weights) for weights, _, _ in mixtures) + bool(self.outlier_share)
        shape = len(mixtures), components, values.shape[1]
        weights, means, variances = np.zeros(shape[:2]), np.zeros(shape), np.full(shape, _OUTLIER_VARIANCE)
        for target, mixture in enumerate(mixtures):
            used = len(mixture[0])
            weights[target, :used], means[target, :used], variances[target, :used] = mixture
        weights *= 1 - self.outlier_share
        weights[:, -1] += self.outlier_share
        return GmmScorer(weights, means * spread + centre, variances * spread**2)


def _fit_mixture(values: Floats, components: int, floor: float, seed: int) -> tuple[Floats, Floats, Floats]:
    """Fit weights, means and variances by expectation-maximisation. Each half-step is one matrix product."""
    width = values.shape[1]
    terms = quadratic_terms(values.astype(np.float32))
    weights = np.full(components, 1 / components)
    means = kmeans_plusplus(values[: 100 * components], components, random_state=seed)[0]
    variances = np.tile(np.maximum(values.var(axis=0) / 4, floor), (components, 1))
    previous = -np.inf
    for _ in range(_MOST_STEPS):
        largest, shares = scaled_exp(log_joint_coefficients(weights, means, variances).astype(np.float32) @ terms)
        total = shares.sum(axis=0)
        shares /= total
        moments = (shares @ terms.T).astype(np.float64)
        counts = moments[:, :1]
        weights, means = counts[:, 0] / counts.sum(), moments[:, 1 : 1 + width] / counts
        variances = np.maximum(moments[:, 1 + width :] / counts - means**2, floor)
        likelihood = float(np.mean(largest + np.log(total)))
        if likelihood - previous < _TOLERANCE:
            break
        previous = likelihood
    return weights, means, variances
