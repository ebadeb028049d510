"""The scikit-learn interface that all of Dunnock's classifiers share."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from dunnock.arrays import Floats, Ints
from dunnock.classify.scorers.base import Scorer


class ScoringClassifier(ClassifierMixin, BaseEstimator):
    """The base of the classifiers. Subclasses take their settings in `__init__` and implement `fit_scorer`."""

    def fit_scorer(self, values: Floats, targets: Ints, groups: Ints) -> Scorer:
        """Learn from rows whose targets are 0, 1, … with none missing. A group is one individual or recording."""
        raise NotImplementedError

    def fit_with_folds(
        self, values: Floats, targets: Ints, groups: Ints, folds: Ints, weights: Floats
    ) -> tuple[Scorer, Floats]:
        """Fit a scorer to all rows. Return it, and each row's scores from one that was fitted without its fold.

        Fold −1 is always trained on and scores NaN. The caller leaves every class some rows outside each fold.
        A classifier that has no use for `weights` counts all rows alike.
        """
        scorer = self.fit_scorer(values, targets, groups)
        scores = np.full((len(values), targets.max() + 1), np.nan)
        for fold in np.unique(folds[folds >= 0]):
            held = folds == fold
            scores[held] = self.refit_scorer(values[~held], targets[~held], groups[~held]).scores(values[held])
        return scorer, scores

    def refit_scorer(self, values: Floats, targets: Ints, groups: Ints) -> Scorer:
        """Fit a scorer to part of the rows. A subclass may reuse the settings that `fit_scorer` searched for."""
        return self.fit_scorer(values, targets, groups)

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the classifier. Rows of one group stay together in cross-validation; by default each is its own group."""
        values, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(labels)
        check_consistent_length(values, groups)
        self.classes_, targets = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("expected at least 2 classes, got 1 class")
        codes = np.arange(len(values)) if groups is None else np.unique(groups, return_inverse=True)[1]
        self.scorer_ = self.fit_scorer(values, targets, codes)
        return self

    def class_scores(self, X: ArrayLike) -> Floats:
        """Return each row's score for each class, of shape (rows, classes) even with two classes."""
        check_is_fitted(self)
        return self.scorer_.scores(validate_data(self, X, reset=False, dtype=[np.float64, np.float32]))

    def decision_function(self, X: ArrayLike) -> Floats:
        scores = self.class_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.class_scores(X).argmax(axis=1)
        return np.asarray(self.classes_[best])
