import numpy as np
import pytest

from dunnock.detect.fitted.detector import FittedDetector
from dunnock.model.singer import SingerCheck


def passes(types, fits, starts_s=None):
    starts_s = 0.1 * np.arange(len(types)) if starts_s is None else starts_s
    scores = np.eye(8)[types] * np.reshape(fits, (-1, 1))
    kept, odds = SingerCheck().pooled(np.tile(starts_s[:, None], 4), scores, scores, np.ones(len(types)))
    assert (kept == scores).all() and (odds > 0).all()
    return odds == 1


def test_a_slurred_syllable_stays_and_a_strangers_trill_of_a_shared_type_goes():
    assert passes([0, 1, 2, 3], [0.9, 0.3, 0.9, 0.9]).all()
    assert passes([0] * 9 + [1], [0.9] * 9 + [0.2]).all()
    assert not passes([0] * 9 + [1, 2, 3, 4], [0.9] * 9 + [0.3] * 4).any()
    assert len(passes([], [])) == 0


def test_it_agrees_with_a_plain_loop():
    rng = np.random.default_rng(0)
    starts_s, types, fits = np.sort(rng.uniform(0, 60, 200)), rng.integers(8, size=200), rng.uniform(0.3, 1, 200)
    expected = []
    for start_s in starts_s:
        near = np.abs(starts_s - start_s) <= 2
        by_type = [fits[near & (types == kind)] for kind in set(types[near])]
        expected.append(np.average([x.mean() for x in by_type], weights=[len(x) ** 0.5 for x in by_type]) >= 0.65)
    assert passes(types, fits, starts_s).tolist() == expected and 20 < sum(expected) < 180


def test_less_is_asked_of_a_bird_whose_song_was_only_partly_labelled():
    scores = np.array([[0.9, 0.1], [0.0, 0.7], [np.nan, np.nan]])
    assert SingerCheck().fitted(scores, FittedDetector(labelled_share=0.5)).usual_fit == pytest.approx(0.4)
