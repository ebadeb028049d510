import numpy as np
import pandas as pd
import pytest

from dunnock.errors import UsageError
from dunnock.model.joining import SongJoining
from dunnock.model.songs import SongNaming

COLUMNS = ["file", "start_s", "end_s", "low_hz", "high_hz", "label", "probability", "time"]
SYLLABLES = pd.DataFrame(
    [
        ("z.wav", 0.0, 3.0, 2000, 3000, "wren", 0.9, "first"),
        ("z.wav", 0.5, 0.6, 1000, 2500, "wren", 0.8, "inside the first"),
        ("z.wav", 2.0, 2.1, 500, 900, "dove", 0.6, "another bird"),
        ("z.wav", 4.0, 4.5, 2000, 5000, "wren", 0.7, "after exactly 1 s"),
        ("z.wav", 5.6, 5.7, 2000, 3000, "wren", 0.5, "after 1.1 s"),
        ("a.wav", 5.8, 5.9, 2000, 3000, "wren", 1.0, "another file"),
    ],
    columns=COLUMNS,
)


def test_a_song_is_a_run_of_one_label_in_one_file():
    assert SongJoining().join(SYLLABLES).to_numpy().tolist() == [
        ["z.wav", 0.0, 4.5, 1000, 5000, "wren", pytest.approx(0.8), "first", 3],
        ["z.wav", 2.0, 2.1, 500, 900, "dove", 0.6, "another bird", 1],
        ["z.wav", 5.6, 5.7, 2000, 3000, "wren", 0.5, "after 1.1 s", 1],
        ["a.wav", 5.8, 5.9, 2000, 3000, "wren", 1.0, "another file", 1],
    ]


@pytest.mark.parametrize(("gap_s", "sizes"), [(0, [2, 1, 1, 1, 1]), (np.inf, [4, 1, 1])])
def test_the_gap_decides(gap_s, sizes):
    assert list(SongJoining(gap_s).join(SYLLABLES)["syllables"]) == sizes


def test_no_syllables_give_no_songs_and_a_wrong_gap_is_refused():
    assert list(SongJoining().join(SYLLABLES[:0]).columns) == [*COLUMNS, "syllables"]
    for gap_s in (-1, np.nan):
        with pytest.raises(UsageError, match="gap"):
            SongJoining(gap_s).join(SYLLABLES)


def pooled(starts_s, angles, scores, prominence=None, low_hz=2000, context_s=0, **settings):
    """Syllables of 0.1 s, whose descriptions are unit vectors at these angles."""
    starts_s, low_hz = np.array(starts_s, float), np.broadcast_to(low_hz, len(starts_s))
    boxes = np.column_stack([starts_s, starts_s + 0.1, low_hz, low_hz + 1000])
    prominence = np.ones(len(boxes)) if prominence is None else np.array(prominence)
    values = np.column_stack([np.cos(angles), np.sin(angles)])
    return SongNaming(context_s=context_s, **settings).pooled(boxes, values, np.array(scores), prominence)


def test_a_song_that_drifts_still_shares_one_score_weighted_by_prominence():
    scores, odds = pooled([0, 0.2, 0.4, 0.6], [0, 0.3, 0.6, 0.9], [[1.0, 0]] * 3 + [[0, 1]], prominence=[3, 3, 3, 1])
    np.testing.assert_allclose(scores, [[0.9, 0.1]] * 4, atol=1e-6)
    np.testing.assert_allclose(odds, 1)


def test_two_birds_at_once_stay_apart():
    own = [[1.0, 0], [0, 1]] * 2
    np.testing.assert_allclose(pooled([0, 0, 0.2, 0.2], [0, 1.2] * 2, own, low_hz=[500, 4000] * 2)[0], own)


def test_a_score_is_its_geometric_mean_with_the_best_three_of_its_stretch():
    scores = pooled([0, 5, 10, 15, 20, 40], [0] * 6, [[0.9], [0.8], [0.7], [0.2], [-0.1], [0.6]], context_s=30)[0]
    np.testing.assert_allclose(scores.ravel(), [0.72**0.5, 0.8, 0.56**0.5, 0.4, -0.1, 0.12**0.5])


def test_a_song_on_the_border_of_two_stretches_keeps_its_evidence():
    np.testing.assert_allclose(pooled([29.7, 29.9, 30.1], [0] * 3, [[0.6]] * 3, context_s=30)[0], 0.6)


def test_as_in_older_models_a_like_call_nearby_is_evidence_and_one_out_of_reach_is_not():
    scores, odds = pooled([0, 2, 9], [0, 0, 0], [[0.2], [0.8], [0.3]], unlike=0.82, sceptical_syllables=2)
    np.testing.assert_allclose(scores.ravel(), [0.5, 0.5, 0.3])
    np.testing.assert_allclose(odds, [1 / 2, 1 / 2, 1 / 3])


@pytest.mark.parametrize("seed", range(5))
def test_only_the_sounds_within_reach_decide(seed):
    rng = np.random.default_rng(seed)
    given = np.sort(rng.uniform(0, 20, 120)), rng.normal(0, 0.5, 120), rng.random((120, 3)), rng.uniform(1, 99, 120)
    near = np.abs(given[0] - given[0][60]) <= SongNaming().reach_s
    whole, part = pooled(*given), pooled(*(column[near] for column in given))
    for everywhere, nearby in zip(whole, part, strict=True):
        np.testing.assert_allclose(nearby[near[:60].sum()], everywhere[60])
