import numpy as np
import pytest
from mir_eval.transcription import match_note_onsets
from mir_eval.util import _bipartite_match

from dunnock.evaluation.matching import box_iou, event_f1, match_events, meeting_pairs, time_iou


def crowded(rng, count):
    starts = rng.uniform(0, 3, count).round(2)
    return np.column_stack([starts, starts + rng.uniform(0, 0.4, count).round(2)])


def most_pairs(true, found):
    graph = {}
    for i, (a, b) in enumerate(true):
        for j, (c, d) in enumerate(found):
            if min(b, d) > max(a, c) and (min(b, d) - max(a, c)) / (max(b, d) - min(a, c)) >= 0.3 - 1e-9:
                graph.setdefault(j, []).append(i)
    return len(_bipartite_match(graph))


@pytest.mark.parametrize("seed", range(10))
def test_matching_is_as_large_as_mir_evals_at_every_threshold(seed):
    rng = np.random.default_rng(seed)
    true, found, priority = crowded(rng, 25), crowded(rng, 40), rng.random(40).round(1)
    pairs = match_events(true, found, priority=priority)
    assert len(set(pairs[:, 0])) == len(set(pairs[:, 1])) == len(pairs) == len(match_events(true, found))
    assert (time_iou(true[pairs[:, 0]], found[pairs[:, 1]]) > 0.299).all()
    for threshold in np.unique(priority):
        assert (priority[pairs[:, 1]] >= threshold).sum() == most_pairs(true, found[priority >= threshold])


def test_equal_lengths_match_as_mir_evals_onsets_do():
    true, found = np.random.default_rng(0).uniform(0, 10, (2, 80, 1)) + np.array([0, 0.13])
    # Events of 130 ms have an IoU of 0.3 when they start 70 ms apart.
    assert len(match_events(true, found)) == len(match_note_onsets(true, found, onset_tolerance=0.07))


def test_meeting_pairs_lists_each_pair_once():
    rng = np.random.default_rng(0)
    first, second = crowded(rng, 60).round(1), crowded(rng, 50).round(1)
    expected = [(i, j) for i, (a, b) in enumerate(first) for j, (c, d) in enumerate(second) if a <= d and c <= b]
    assert sorted(zip(*meeting_pairs(first, second), strict=True)) == expected


def test_a_greedy_choice_would_lose_a_pair():
    true, found = np.array([[0, 1.0], [0.5, 1.5]]), np.array([[0.1, 1.1], [-0.5, 0.5], [7, 8]])
    assert event_f1(true, found) == pytest.approx((2 / 3, 1, 0.8))


def test_box_iou():
    others = np.array([[1, 3, 2000, 4000], [0, 2, 1000, 3000], [5, 6, 5000, 6000], [1, 1, 0, 0]])
    np.testing.assert_allclose(box_iou(np.array([0, 2, 1000, 3000.0]), others), [1 / 7, 1, 0, 0])


def test_no_events():
    none, one = np.empty((0, 4)), np.array([[0, 1.0, 0, 1]])
    np.testing.assert_equal(tuple(event_f1(one, none)), (np.nan, 0, 0))
    np.testing.assert_equal(tuple(event_f1(none, one)), (0, np.nan, 0))
    assert np.isnan(event_f1(none, none)).all()
