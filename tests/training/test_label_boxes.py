from dataclasses import dataclass

import numpy as np
import pytest

from dunnock.audio.clip import Clip
from dunnock.training.label_boxes import given_boxes, training_boxes, unlabelled_boxes

NAN = np.nan
WHOLE_FILE = (NAN, NAN, NAN, NAN)
SOUNDS = [(1.0, 1.1, 2000, 3000), (1.3, 1.4, 2000, 3000), (1.5, 1.6, 6000, 7000), (5.0, 5.9, 2000, 3000)]
CLIP = Clip(np.zeros(10_000, "f4"), 1000)


@dataclass
class Hears:
    boxes: list

    def detect(self, clip):
        return np.array(self.boxes, float).reshape(-1, 4)


def taken(labels, *, clip=CLIP):
    """The start of each box, and the number of its label."""
    spans = np.array([(*label, NAN, NAN)[:4] for label in labels], float)
    unchanged = spans.copy()
    boxes, source = training_boxes(clip, spans, Hears(SOUNDS))
    np.testing.assert_array_equal(spans, unchanged)
    return list(zip(boxes[:, 0].tolist(), source.tolist(), strict=True))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        pytest.param([(0.98, 1.12)], [(0.98, 0)], id="a syllable keeps the user's boundaries"),
        pytest.param([(0.9, 1.7)], [(1.0, 0), (1.3, 0), (1.5, 0)], id="a song is its syllables"),
        pytest.param([(0.9, 1.7, 1500, 3500)], [(1.0, 0), (1.3, 0)], id="a song is only the syllables in its band"),
        pytest.param([(4.95, 5.95)], [(4.95, 0)], id="a long syllable is not a song"),
        pytest.param([(7.0, 8.0)], [(7.0, 0)], id="a song too faint to detect is kept whole"),
        pytest.param([(1.35, 1.35)], [(1.3, 0)], id="a point is the sound around it"),
        pytest.param([(3.0, 3.0)], [], id="a point in silence is nothing"),
        pytest.param([WHOLE_FILE], [(1.0, 0), (1.3, 0), (1.5, 0), (5.0, 0)], id="a file is all its sounds"),
        pytest.param([WHOLE_FILE, (1.29, 1.41)], [(1.0, 0), (1.29, 1), (1.5, 0), (5.0, 0)], id="times beat the file"),
        pytest.param([(0.9, 1.7), (1.29, 1.41)], [(1.0, 0), (1.29, 1), (1.5, 0)], id="a syllable beats its song"),
        pytest.param([(0.9, 1.7), (1.35, 1.35)], [(1.0, 0), (1.3, 1), (1.5, 0)], id="a point beats its song"),
        pytest.param([(1.32, 1.32), (1.38, 1.38)], [(1.3, 0), (1.3, 1)], id="two points may name one sound"),
    ],
)
def test_what_a_label_stands_for(labels, expected):
    assert taken(labels) == expected


def test_only_a_fully_annotated_file_gives_its_unlabelled_sounds():
    assert unlabelled_boxes(CLIP, np.array([[0.9, 1.45, NAN, NAN]]), Hears(SOUNDS))[:, 0].tolist() == [1.5, 5.0]
    assert not len(unlabelled_boxes(CLIP, np.full((1, 4), NAN), Hears(SOUNDS)))


@pytest.mark.parametrize("cut_s", [0.5, 0.95, 1.2, 1.3, 1.55, 4.97, 5.5, 7.5])
def test_two_chunks_give_what_one_does(cut_s):
    labels = [(0.9, 1.7), (1.29, 1.41), (4.95, 5.95), (7.0, 8.0)]
    first, second = (Clip(CLIP.samples, 1000, core_s=core) for core in [(0, cut_s), (cut_s, 10)])
    assert taken(labels, clip=first) + taken(labels, clip=second) == taken(labels)


def test_given_boxes_are_sorted_and_cut_to_the_sound():
    spans = np.array([(9.9, 10.005, NAN, NAN), WHOLE_FILE, (2, 3, 100, 200), (10, 10.005, NAN, NAN)])
    boxes, source = given_boxes(CLIP, spans)
    np.testing.assert_array_equal(boxes, [(2, 3, 100, 200), (9.9, 10, NAN, NAN)])
    assert source.tolist() == [2, 0]
