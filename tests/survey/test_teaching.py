import numpy as np
import pandas as pd
import pytest
from made_survey import make_survey

from dunnock.review.learning import sampling
from dunnock.review.learning.active_learning import active_learning_order, active_learning_queue
from dunnock.survey.folder import Survey


def order(values=None, **columns):
    usual = {"file": list("abcd"), "label": list("abcd"), "site": list("abcd"), "decided": False}
    cards = pd.DataFrame(usual | {"doubt": [0.25, 0.24, 0.2, 0.01]} | columns)
    return active_learning_order(cards, np.eye(4) if values is None else values).tolist()


def test_the_most_doubtful_cards_come_first():
    assert order() == [0, 1, 2, 3]


@pytest.mark.parametrize("kind", ["file", "label", "site"])
def test_a_card_waits_if_one_of_its_kind_was_shown_or_decided(kind):
    assert order(**{kind: list("aacd")}) == [0, 2, 1, 3]
    assert order(**{kind: list("aacd")}, decided=[True, False, False, False]) == [2, 1, 3]


def test_the_same_sound_again_comes_last():
    assert order(np.eye(4)[[0, 0, 2, 3]]) == [0, 2, 3, 1]


def test_without_descriptions_the_cards_are_the_tables_songs_in_short_pieces(tmp_path):
    survey = Survey(make_survey(tmp_path, count=100, labels=["wren"], seconds=25))
    table = survey.detections().rename(columns={"probability": "score"})
    queue = active_learning_queue(survey, table)
    assert sorted(queue["row"]) == list(range(100))
    assert queue.groupby("card")["start_s"].agg(np.ptp).max() < 5 and queue["card"].nunique() == 10
    assert active_learning_queue(survey, table[:0]).empty


def test_a_rare_class_is_in_the_queue_though_the_sample_misses_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_S", 0.1)
    survey = Survey(make_survey(tmp_path, count=40, labels=["wren"] * 39 + ["owl"], recordings=20, seconds=1))
    assert sampling.sample_chunks(survey, seed=0)["file"].nunique() <= 1
    assert "owl" in set(
        active_learning_queue(survey, survey.detections().rename(columns={"probability": "score"}))["label"]
    )


def test_rounded_boxes_are_found_as_a_plain_comparison_finds_them():
    rng = np.random.default_rng(0)
    among = np.column_stack([rng.integers(9, size=(300, 2)) / 7, rng.integers(3, size=(300, 2)) * 1000 / 7])
    among[::5, 2:] = np.nan
    boxes = np.column_stack([among[:, :2].round(4), among[:, 2:].round()])
    among = np.unique(among[:150], axis=0)
    same = np.isclose(boxes[:, None], among, rtol=0, atol=[1e-4, 1e-4, 0.5, 0.5], equal_nan=True).all(axis=2)
    found = sampling.find_boxes(boxes, among)
    assert np.array_equal(found >= 0, same.any(axis=1)) and same[found >= 0, found[found >= 0]].all()
