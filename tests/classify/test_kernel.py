import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.utils.estimator_checks import parametrize_with_checks

from dunnock.classify.calibration import fit_calibration
from dunnock.classify.kernel import KernelMachine


@parametrize_with_checks([KernelMachine(), KernelMachine(centres=15)])
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


@pytest.fixture
def blobs():
    rng = np.random.default_rng(0)
    targets = np.arange(240) % 3
    return rng.normal(size=(3, 5))[targets] * 1.5 + rng.normal(size=(240, 5)), targets


def ridge(values, targets, gamma, weights=None):
    return KernelRidge(alpha=0.3, kernel="rbf", gamma=gamma).fit(values, np.eye(3)[targets], sample_weight=weights)


@pytest.mark.parametrize(("centres", "tolerance"), [(240, 1e-6), (150, 0.03)])
def test_scores_and_held_out_scores_are_kernel_ridge_regression(blobs, centres, tolerance):
    values, targets = blobs
    machine, folds = KernelMachine(centres=centres).fit(values, targets), np.arange(240) // 60
    gamma = 0.5 / values.var(axis=0).sum()
    expected = ridge(values, targets, gamma).predict(values)
    assert np.abs(machine.class_scores(values) - expected).mean() < tolerance
    held_out = machine.fit_with_folds(values, targets, folds, folds, np.ones(240))[1][folds == 2]
    expected = ridge(values[folds != 2], targets[folds != 2], gamma).predict(values[folds == 2])
    assert np.abs(held_out - expected).mean() < tolerance


def test_mean_centres_lie_in_the_middle_of_their_rows():
    # Two classes get at least 24 centres, and those are the heavy rows: one in each pair.
    middles = np.arange(24) * 100.0
    values, targets = (middles[:, None] + [0, 1]).reshape(-1, 1), np.arange(48) // 24
    weights = np.tile([999.0, 1], 24)
    machine = KernelMachine(centres=2, mean_centres=True)
    scorer = machine.fit_with_folds(values, targets, targets, np.full(48, -1), weights)[0]
    np.testing.assert_allclose((scorer.centres @ scorer.projection.T + scorer.mean).ravel(), middles + 0.001, atol=1e-6)


def test_rows_count_by_their_weights(blobs):
    values, targets = blobs
    weights, one_fold = np.arange(240) % 4 + 0.5, np.full(240, -1)
    scorer, _ = KernelMachine(balance=0).fit_with_folds(values, targets, one_fold, one_fold, weights)
    expected = ridge(values, targets, scorer.gamma, weights).predict(values)
    np.testing.assert_allclose(scorer.scores(values), expected, atol=1e-6)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (0.01, 0), (50, -4000)])
def test_calibration_recovers_known_probabilities_from_scores_of_any_size(scale, offset):
    rng = np.random.default_rng(1)
    logits = rng.normal(0, 2, (6000, 4))
    true = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    answers = (true.cumsum(axis=1) < rng.random((6000, 1))).sum(axis=1)
    calibration = fit_calibration(scale * logits + offset, answers, np.ones(6000), 4, struck_out=0)
    assert np.abs(calibration.probabilities(scale * logits + offset, 4) - true).max() < 0.03


def test_calibration_leaves_room_for_a_sound_of_no_class():
    answers = np.arange(300) % 3
    scores = np.eye(3)[answers] + np.random.default_rng(2).normal(0, 0.1, (300, 3))
    calibration = fit_calibration(scores, answers, np.ones(300), 3, struck_out=0.1)
    known, stranger = calibration.probabilities(np.array([[1.0, 0, 0], [0.1, 0, 0]]), 3)
    assert known[0] > 0.99
    assert stranger.sum() < 0.1


@pytest.mark.parametrize("centres", [240, 100])
def test_integer_scores_are_exact_on_rounded_rows_and_near_those_without_rounding(blobs, centres):
    values, targets = blobs
    usual, rounded = (
        KernelMachine(centres=centres, mean_centres=True, integers=integers).fit_scorer(values, targets, targets)
        for integers in (False, True)
    )
    rows = np.rint((values - rounded.mean) @ rounded.projection)
    distances = np.square(rows[:, None] - rounded.centres).sum(axis=2)
    np.testing.assert_allclose(rounded.scores(values), np.exp(-rounded.gamma * distances) @ rounded.weights, atol=1e-4)
    np.testing.assert_allclose(rounded.scores(values), usual.scores(values), atol=0.05)
    np.testing.assert_allclose(rounded.scores(100 * values), 0, atol=1e-6)
