from dataclasses import fields, replace
from itertools import combinations

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from dunnock.classify.dag_svm import DagSvm
from dunnock.classify.svm import pair as dag_svm_pair
from dunnock.classify.svm.pair import best_setting, deal_folds, held_out_decisions
from dunnock.errors import UsageError


def blobs(classes=4, rows=200, seed=0):
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    values = np.random.default_rng(9).standard_normal((classes, 5))[labels] + random.standard_normal((rows, 5))
    return values * [1, 10, 100, 0.01, 1] + 50, labels, random.integers(8, size=rows)


def libsvm(cost, width, features=5):
    return make_pipeline(StandardScaler(), SVC(C=cost, gamma=1 / (2 * features * width**2), tol=1e-5))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("feature_weights", [False, True])
def test_it_is_a_scikit_learn_estimator(feature_weights):
    assert check_estimator(DagSvm(feature_weights=feature_weights))


@pytest.mark.parametrize("whole_kernel_rows", [4000, 10])
def test_nodes_agree_with_libsvm_and_the_best_score_is_the_dags_winner(whole_kernel_rows, monkeypatch):
    monkeypatch.setattr(dag_svm_pair, "_WHOLE_KERNEL_ROWS", whole_kernel_rows)
    (values, labels, groups), tests = blobs(), blobs(seed=1)[0]
    model = DagSvm().fit(values, labels, groups)
    decisions = {pair: model.scorer_.pair_decisions(tests, *pair) for pair in combinations(range(4), 2)}
    for (pair, got), setting in zip(decisions.items(), model.settings_, strict=True):
        own = np.isin(labels, pair)
        np.testing.assert_allclose(
            got, libsvm(*setting).fit(values[own], labels[own]).decision_function(tests), atol=0.02
        )
    for row, scores in enumerate(model.class_scores(tests)):
        left = [0, 1, 2, 3]
        while len(left) > 1:
            decision = decisions[left[0], left[-1]][row]
            assert scores[left.pop(0 if decision > 0 else -1)] == pytest.approx(-abs(decision), abs=1e-5)
        assert scores.argmax() == left[0] and scores.max() > 0


def test_the_search_scales_inside_each_fold():
    values, labels, groups = blobs(2)
    values[groups == 0] *= 30
    signs = 2.0 * labels - 1
    folds = deal_folds(signs, groups, 5)
    got = held_out_decisions(np.float32(values), signs, folds, np.array([1.0, 4.0]), np.array([1.0]), weighted=False)
    for held in (folds == fold for fold in range(5)):
        expected = libsvm(4, 1).fit(values[~held], signs[~held]).decision_function(values[held])
        np.testing.assert_allclose(got[0, 1, held], expected, atol=0.04)


@pytest.mark.parametrize("seed", range(20))
def test_folds_keep_groups_whole_and_both_classes_in_training(seed):
    random = np.random.default_rng(seed)
    first, second = (random.choice(12, random.integers(2, 8), replace=False).repeat(3) for _ in range(2))
    groups, signs = np.r_[first, second], np.repeat([-1.0, 1.0], [len(first), len(second)])
    folds = deal_folds(signs, groups, 5)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert all(len(set(signs[folds != fold])) == 2 for fold in range(5))


def test_a_talkative_bird_counts_as_one():
    groups, signs = np.r_[np.zeros(50, int), 1, 2], np.ones(52)
    right_for_first = np.where(groups == 0, 1.0, -1.0)
    assert best_setting(np.array([[right_for_first, -right_for_first]]), signs, groups) == (0, 1)


def test_each_pair_gets_the_width_that_it_needs():
    values = np.random.default_rng(0).random((600, 2))
    labels = np.r_[(values[:400] * 4).astype(int).sum(axis=1) % 2, np.full(200, 2)]
    values[400:] += 2
    widths = DagSvm().fit(values, labels).settings_[:, 1]
    assert widths[0] <= 0.5 and widths[0] < widths[1:].min()


def test_shuffled_rows_and_renamed_groups_give_the_same_model():
    values, labels, groups = blobs(5)
    order = np.random.default_rng(1).permutation(len(values))
    first = DagSvm(search_rows=30, random_state=2**40).fit(values, labels, groups).scorer_
    second = DagSvm(search_rows=30, random_state=2**40).fit(values[order], labels[order], 99 - groups[order]).scorer_
    for field in fields(first):
        np.testing.assert_array_equal(getattr(first, field.name), getattr(second, field.name))


def test_one_group_one_row_and_a_constant_feature_still_train():
    random = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [30, 30, 1])
    values = np.c_[8 * np.eye(3)[labels] + 0.3 * random.standard_normal((61, 3)), np.full(61, 0.1)]
    assert (DagSvm().fit(values, labels, np.zeros(61)).predict(values) == labels).all()
    assert np.isfinite(DagSvm(feature_weights=True).fit(0 * values, labels).class_scores(values)).all()


def test_feature_weights_see_past_useless_features():
    random = np.random.default_rng(0)
    labels = np.arange(1060) % 2
    values = random.standard_normal((1060, 100))
    values[:, 0] += 4 * labels
    plain, weighted = (DagSvm(feature_weights=on).fit(values[:60], labels[:60]) for on in (False, True))
    assert weighted.score(values[60:], labels[60:]) > plain.score(values[60:], labels[60:]) + 0.04


def test_refitting_keeps_the_settings(monkeypatch):
    values, labels, groups = blobs()
    model = DagSvm().fit(values, labels, groups)
    monkeypatch.delattr("dunnock.classify.dag_svm.held_out_decisions")
    np.testing.assert_array_equal(model.refit_scorer(values, labels, groups).scores(values), model.class_scores(values))


def test_damaged_arrays_and_impossible_settings_are_refused():
    scorer = DagSvm().fit(*blobs()).scorer_
    for field in fields(scorer)[:-1]:
        with pytest.raises(UsageError):
            replace(scorer, **{field.name: getattr(scorer, field.name)[:-1]})
    for wrong in {"costs": ()}, {"widths": (0, 1)}, {"folds": 1}:
        with pytest.raises(UsageError):
            DagSvm(**wrong).fit(*blobs())
