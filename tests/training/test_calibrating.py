import numpy as np
import pytest

from dunnock.training.calibrating import spread_factors


@pytest.mark.parametrize(("own_score", "factor"), [(0.05, 1.0), (0.2, 1.12), (0.35, 1.3), (0.9, 1.3), (np.nan, 1.3)])
def test_a_lone_class_gets_a_wider_spread_the_higher_its_own_held_out_sounds_score(own_score, factor):
    scores = np.array([[own_score, 0], [0.7, 1]])
    np.testing.assert_allclose(spread_factors(scores, np.array([0, 1]), np.ones(2), 1), [factor])


def test_twenty_classes_keep_their_spreads():
    np.testing.assert_array_equal(spread_factors(np.eye(21), np.arange(21), np.ones(21), 20), np.ones(20))
