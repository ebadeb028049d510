from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import check_estimator

from dunnock.classify.neighbour import MahalanobisNeighbour
from dunnock.errors import UsageError


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_is_a_scikit_learn_estimator():
    assert check_estimator(MahalanobisNeighbour())


def test_scores_are_scipys_mahalanobis_distances_even_with_redundant_features():
    random = np.random.default_rng(0)
    values = random.standard_normal((600, 4)) @ random.standard_normal((4, 4)) * [1, 1e3, 1e-3, 1]
    known, tests, labels = values[:500], values[500:], random.integers(3, size=500)
    distances = cdist(tests, known, "mahalanobis", VI=np.linalg.inv(np.cov(known.T)))
    expected = np.column_stack([-distances[:, labels == label].min(axis=1) for label in range(3)])
    padded = np.c_[values, values[:, 0] - values[:, 3], np.full(600, 0.1)]
    for rows in values, padded:
        model = MahalanobisNeighbour().fit(rows[:500], labels)
        np.testing.assert_allclose(model.class_scores(rows[500:]), expected, atol=1e-5)
    with pytest.raises(UsageError):
        replace(model.scorer_, points=model.scorer_.points[1:])
