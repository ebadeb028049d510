import numpy as np
import pytest
from scipy.special import expit

from dunnock.classify.one_vs_rest import OneVsRestCalibration, score_spreads
from dunnock.errors import UsageError

CALIBRATION = OneVsRestCalibration(np.array([0.05, 0.1]), slope=0.5, even_odds_z=10)


def test_each_class_is_judged_against_its_own_spread_and_the_reject_class_is_left_out():
    chances = CALIBRATION.probabilities(np.array([[0.5, 0, 0.9], [0, 0.5, 0.9], [1, 1, 0]]), 2)
    np.testing.assert_allclose(chances, expit([[0, -5], [-5, -2.5], [5, 0]]))


def test_a_score_is_lowered_by_how_far_it_lies_behind_the_best():
    np.testing.assert_allclose(CALIBRATION.probabilities(np.array([[0.5, 0.9]]), 2), expit([[-2, -0.5]]))


def test_a_spread_counts_only_the_positive_scores_of_other_held_out_sounds():
    scores = np.array([[0.9, 0, 0], [0.3, 0.8, 0], [-0.5, 0.001, 1], [np.nan] * 3])
    spreads = score_spreads(scores, np.array([0, 1, 2, 2]), np.array([1.0, 1, 8, 1]), 2)
    np.testing.assert_allclose(spreads, [0.1, 0.03])


def test_a_spread_of_nothing_is_refused():
    with pytest.raises(UsageError, match="positive spread"):
        OneVsRestCalibration(np.zeros(2), 1, 1)
