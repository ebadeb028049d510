import numpy as np
import pandas as pd
import pytest

from dunnock.evaluation.tables.events import event_rows, event_summary
from dunnock.evaluation.verdicts import Judge

WHOLE = (np.nan, np.nan)


def judged(labels, found, *, fully_annotated=True):
    """One recording of six minutes, with labels (start, end, name) and detections (start, end, name, probability)."""
    examples = pd.DataFrame(labels, columns=["start_s", "end_s", "label", "low_hz", "high_hz"][: len(labels[0])])
    examples = examples.reindex(columns=["start_s", "end_s", "low_hz", "high_hz", "label"]).assign(file="x")
    detections = pd.DataFrame(found, columns=["start_s", "end_s", "guess", "probability"])
    detections = detections.astype({"start_s": float, "end_s": float, "probability": float})
    detections = detections.assign(file="x", low_hz=2000.0, high_hz=4000.0, named=detections["probability"] >= 0.5)
    return Judge(examples, ("a", "b"), {"x": 360.0}, fully_annotated).judge(detections)


def verdicts(*arguments, **options):
    return list(judged(*arguments, **options).detections["verdict"])


def test_a_syllable_is_found_once_and_by_its_own_name():
    found = [(1, 1.1, "a", 0.6), (1.1, 1.2, "a", 0.9), (2, 2.2, "a", 0.9), (5, 5.1, "b", 0.9)]
    labels = [(1, 1.2, "a"), (2, 2.2, "b")]
    assert verdicts(labels, found) == ["false", "hit", "false", "false"]
    assert verdicts(labels, found, fully_annotated=False) == ["false", "hit", "false", "unjudged"]


def test_a_song_counts_once_for_each_name_heard_in_it():
    found = [(1, 1.1, "a", 0.6), (1.5, 1.6, "a", 0.9), (2, 2.1, "b", 0.8), (2.5, 2.6, "b", 0.7), (3, 3.1, "a", 0.7)]
    assert verdicts([(1, 4, "a")], found) == ["repeat", "hit", "false", "repeat", "repeat"]
    assert verdicts([(1, 4, "a"), (1, 4, "b")], found) == ["repeat", "hit", "hit", "repeat", "repeat"]
    assert np.isnan(event_summary(judged([(1, 4, "a")], found))["syllable_error_rate"])


def test_an_instant_is_found_by_the_box_around_it():
    assert verdicts([(1.05, 1.05, "a")], [(1, 1.1, "a", 0.9), (2, 2.1, "a", 0.9)]) == ["hit", "false"]


def test_unknown_sounds_and_whole_file_labels_excuse_detections():
    found = [(1, 1.1, "b", 0.9), (9, 9.1, "b", 0.9)]
    assert verdicts([(1, 1.2, "Unknown")], found) == ["excused", "false"]
    assert verdicts([(*WHOLE, "a")], found) == ["excused", "excused"]
    assert verdicts([(0, 0, "unknown")], [(0, 0.1, "a", 0.9)]) == ["false"]


def test_a_label_in_another_band_does_not_judge():
    assert verdicts([(1, 4, "a", 6000, 8000)], [(2, 2.1, "a", 0.9)], fully_annotated=False) == ["unjudged"]


def test_false_alarms_per_hour_on_negatives():
    found = [(1, 1.1, "a", 0.9), (1.3, 1.4, "a", 0.9), (50, 50.1, "a", 0.9), (70, 70.1, "a", 0.2)]
    whole = event_summary(judged([(*WHOLE, "noise")], found, fully_annotated=False))
    assert (whole["negative_false_alarms_per_hour"], whole["negative_false_songs_per_hour"]) == pytest.approx((30, 20))
    assert np.isnan(whole["annotated_false_alarms_per_hour"])
    timed = event_summary(judged([(0, 30, "noise"), (20, 36, "noise")], found))
    assert timed["negative_false_alarms_per_hour"] == pytest.approx(200)
    assert timed["annotated_false_alarms_per_hour"] == pytest.approx(30)


def test_scores_worked_out_on_paper():
    labels = [(second, second + 0.1, name) for second, name in enumerate("aaaab")]
    found = [(0, 0.1, "a", 0.9), (1, 1.1, "a", 0.7), (2, 2.1, "a", 0.3), (4, 4.1, "a", 0.6), (7, 7.1, "a", 0.8)]
    outcome = judged(labels, found)
    a, b, overall = event_rows(outcome, 0.6)
    assert (a["precision"], a["recall"], a["threshold"], a["recall_at_threshold"]) == (0.5, 0.5, 0.3, 0.75)
    assert (b["found"], b["recall"]) == (0, 0) and np.isnan(b["threshold"])
    assert overall["f1"] == event_summary(outcome)["event_f1"] == 4 / 9
    assert event_summary(outcome)["syllable_error_rate"] == 1 / 5


def test_the_threshold_reaches_its_precision_as_printed():
    outcome = judged([(1, 1.1, "a")], [(1, 1.1, "a", 0.999999), (3, 3.1, "a", 0.99995)])
    assert np.isnan([row["threshold"] for row in event_rows(outcome, 0.9)]).all()


def test_nothing_found():
    outcome = judged([(1, 1.2, "a")], [])
    assert [row["recall"] for row in event_rows(outcome, 0.9)] == [0, 0]
    assert event_summary(outcome)["syllable_error_rate"] == 1
