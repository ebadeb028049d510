"""The reference method of Fagerlund (2007): the nearest neighbour by Mahalanobis distance."""

import numpy as np

from dunnock.arrays import Floats, Ints
from dunnock.classify.estimator import ScoringClassifier
from dunnock.classify.scorers.neighbour import NeighbourScorer


class MahalanobisNeighbour(ScoringClassifier):
    """A scikit-learn classifier with no settings. A class scores minus the distance to its nearest training row.

    The covariance is that of all training rows. Directions in which they do not vary are left out.

    Example:
        >>> MahalanobisNeighbour().fit(values, labels).predict(new_values)
    """

    def fit_scorer(self, values: Floats, targets: Ints, groups: Ints) -> NeighbourScorer:
        centre = values.mean(axis=0, dtype=np.float64)
        centred = values[targets.argsort(kind="stable")] - centre
        # Standardised first, so that a feature's unit cannot make it look constant.
        spread = centred.std(axis=0)
        spread[spread <= 1e-12 * np.abs(centre)] = np.inf
        standard = centred / spread
        variances, axes = np.linalg.eigh(standard.T @ standard / (len(values) - 1))
        kept = variances > 1e-9
        whitening = axes[:, kept] / np.sqrt(variances[kept]) / spread[:, None]
        bounds = np.concatenate([[0], np.bincount(targets).cumsum()])
        return NeighbourScorer(centre, whitening, (centred @ whitening).astype(np.float32), bounds)
