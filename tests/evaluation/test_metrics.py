import math

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score, precision_recall_curve

from dunnock.errors import UsageError
from dunnock.evaluation.metrics import (
    calibration_error,
    cautious_share,
    class_weights,
    edit_distance,
    grouped_share,
    syllable_error_rate,
)
from dunnock.evaluation.precision import precision_curve, threshold_for_precision, wilson_interval


def plain_edit_distance(first, second):
    row = list(range(len(second) + 1))
    for i, a in enumerate(first, 1):
        above, row = row, [i]
        for j, b in enumerate(second, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (a != b)))
    return row[-1]


def test_edit_distance_agrees_with_the_textbook_table():
    rng = np.random.default_rng(0)
    assert edit_distance("kitten", "sitting") == 3
    for longest in [3] * 50 + [90] * 50:
        first, second = (list(rng.integers(3, size=rng.integers(longest))) for _ in range(2))
        assert edit_distance(first, second) == plain_edit_distance(first, second)


def test_syllable_error_rate_pools_recordings():
    assert syllable_error_rate([("abcd", "abd"), ("abcdef", "xabcdef"), ("", "a")]) == 3 / 10


def test_calibration_error_weights_bins_by_their_size():
    probability = [0.95, 0.95, 1.0, 0.35]
    assert calibration_error(probability, [1, 0, 1, 1]) == pytest.approx((0.9 + 0.65) / 4)
    assert calibration_error([0.75] * 4, [1, 1, 1, 0]) == 0


@pytest.mark.parametrize(("right", "count"), [(0, 7), (3, 10), (10, 10), (480, 500)])
def test_wilson_interval_agrees_with_scipy(right, count):
    assert wilson_interval(right, count) == pytest.approx(tuple(binomtest(right, count).proportion_ci(method="wilson")))


@pytest.mark.parametrize("right", [0, 14, 20])
def test_repeating_each_bird_does_not_narrow_the_cautious_interval(right):
    correct, birds = np.arange(20) < right, np.arange(20)
    once, often = cautious_share(correct, birds), cautious_share(correct.repeat(100), birds.repeat(100))
    assert once[1:] == pytest.approx(tuple(binomtest(right, 20).proportion_ci(method="exact")), abs=0.01)
    assert often.value == once.value
    assert often.low <= once.low + 1e-9 and often.high >= once.high - 1e-9


@pytest.mark.parametrize(
    ("right", "count", "groups"), [(223, 223, 3), (0, 223, 3), (150, 225, 3), (7, 9, 1), (14, 20, 20)]
)
def test_groups_that_fare_alike_give_the_exact_binomial_interval(right, count, groups):
    share = grouped_share(np.arange(count) < right, np.arange(count) % groups)
    assert share[1:] == pytest.approx(tuple(binomtest(right, count).proportion_ci(method="exact")))


def test_birds_that_are_all_right_or_all_wrong_count_once_each():
    birds = np.arange(20).repeat(100)
    assert grouped_share(birds < 14, birds)[1:] == pytest.approx(tuple(binomtest(14, 20).proportion_ci(method="exact")))


@pytest.mark.parametrize("interval", [grouped_share, cautious_share])
def test_interval_covers_the_truth_when_birds_differ(interval):
    rng = np.random.default_rng(0)
    covered, widths = 0, []
    for _ in range(400):
        birds = np.arange(12).repeat(rng.integers(10, 100, 12))
        share = interval(rng.random(len(birds)) < rng.beta(1.4, 0.6, 12)[birds], birds)
        covered += share.low <= 0.7 <= share.high
        widths.append(share.high - share.low)
    assert covered / 400 >= 0.92
    assert np.mean(widths) < 0.42


def test_few_mistakes_do_not_rule_out_a_bird_that_always_fails():
    birds = np.arange(20).repeat(50)
    perfect, one_wrong = (cautious_share(np.arange(1000) >= wrong, birds).low for wrong in (0, 1))
    assert perfect == pytest.approx(0.025 ** (1 / 20), abs=0.005)
    assert perfect - 0.005 < one_wrong <= perfect


@pytest.mark.parametrize("sizes", [[1, 3, 1, 6, 1], [12] * 20, [1] * 30, [40, 2]])
def test_one_more_right_answer_never_lowers_a_bound(sizes):
    birds = np.arange(len(sizes)).repeat(sizes)
    for order in (np.arange(len(birds)), np.random.default_rng(0).permutation(len(birds))):
        value, low, high = np.array([cautious_share(order < right, birds) for right in range(len(birds) + 1)]).T
        assert (np.diff(low) >= 0).all() and (np.diff(high) >= 0).all()
        assert (low <= value).all() and (value <= high).all()


def test_thousands_of_groups_give_nearly_the_exact_interval():
    correct = np.random.default_rng(0).random(5000) < 0.8
    exact = binomtest(int(correct.sum()), 5000).proportion_ci()
    assert cautious_share(correct, np.arange(5000))[1:] == pytest.approx(tuple(exact), abs=0.004)


def test_one_group_says_nothing_about_others():
    assert cautious_share([1, 1, 0, 1], [5] * 4) == (0.75, 0, 1)


def test_class_weights_give_the_balanced_accuracy():
    true, guess = np.random.default_rng(0).choice(3, (2, 200), p=[0.7, 0.2, 0.1])
    share = grouped_share(true == guess, np.arange(200), class_weights(true))
    assert share.value == pytest.approx(balanced_accuracy_score(true, guess))


def test_precision_curve_agrees_with_scikit_learn_on_ties_and_weights():
    rng = np.random.default_rng(0)
    probability, weights = rng.random(300).round(1), rng.uniform(1, 5, 300)
    correct = rng.random(300) < probability
    precision, recall, thresholds = precision_recall_curve(correct, probability, sample_weight=weights)
    curve = precision_curve(probability, correct, weights)
    np.testing.assert_allclose(curve.threshold, thresholds[::-1])
    np.testing.assert_allclose(curve.precision, precision[-2::-1])
    np.testing.assert_allclose(curve.hits / curve.hits[-1], recall[-2::-1])


def test_threshold_looks_past_a_dip_and_keeps_no_needless_mistake():
    probability, correct = [0.9, 0.8, 0.7, 0.6, 0.5, 0.4], [1, 0, 1, 1, 1, 0]
    assert [threshold_for_precision(probability, correct, wanted) for wanted in (0.5, 0.8, 0.9)] == [0.5, 0.5, 0.9]
    assert threshold_for_precision([0.9, 0.9], [1, 0], 0.9) is None


@pytest.mark.parametrize("wanted", [0, 90, math.nan])
def test_impossible_precision_is_refused(wanted):
    with pytest.raises(UsageError, match="precision"):
        threshold_for_precision([0.5], [1], wanted)


def test_empty_input_has_defined_results():
    assert np.isnan([*grouped_share([], []), calibration_error([], []), syllable_error_rate([])]).all()
    assert threshold_for_precision([], [], 0.9) is None
    assert wilson_interval(0, 0) == (0, 1)
