import numpy as np

from dunnock.model.predictions import Predictions, further_names

BOXES = np.array([[0.0, 1, 100, 200], [2, 3, 100, 200], [40, 41, 100, 200]])
PROBABILITIES = np.array([[0.7, 0.9, 0.01], [0.3, 0.05, 0.02], [0.5, 0.04, 0.0001]])


def guesses():
    return Predictions.of_several(BOXES, PROBABILITIES, further_names(PROBABILITIES, np.array([0, 0, 1])))


def test_a_box_keeps_its_likely_classes_and_a_class_its_likeliest_box_of_each_stretch():
    found = guesses()
    assert list(zip(found.boxes[:, 0], found.best, found.probability, strict=True)) == [
        (0, 1, 0.9),
        (0, 0, 0.7),
        (2, 0, 0.3),
        (2, 2, 0.02),
        (40, 0, 0.5),
        (40, 1, 0.04),
    ]


def test_a_box_is_unknown_once_and_only_if_it_has_no_name():
    assert guesses().listed(np.full(3, 0.8), keep_unknown=True).tolist() == [True, False, True, False, True, False]
    second_only = guesses().listed(np.array([0.6, 1, 1]), keep_unknown=True)
    assert second_only.tolist() == [False, True, True, False, True, False]


def test_equal_boxes_of_two_recordings_are_both_listed():
    one = Predictions.of(BOXES[:1], PROBABILITIES[:1])
    assert Predictions.join([one, one]).listed(np.ones(3), keep_unknown=True).all()
