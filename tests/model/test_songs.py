import numpy as np
import pandas as pd
import pytest

from dunnock.errors import UsageError
from dunnock.model.songs import merge_songs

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
    assert merge_songs(SYLLABLES).to_numpy().tolist() == [
        ["z.wav", 0.0, 4.5, 1000, 5000, "wren", pytest.approx(0.8), "first", 3],
        ["z.wav", 2.0, 2.1, 500, 900, "dove", 0.6, "another bird", 1],
        ["z.wav", 5.6, 5.7, 2000, 3000, "wren", 0.5, "after 1.1 s", 1],
        ["a.wav", 5.8, 5.9, 2000, 3000, "wren", 1.0, "another file", 1],
    ]


@pytest.mark.parametrize(("gap_s", "sizes"), [(0, [2, 1, 1, 1, 1]), (np.inf, [4, 1, 1])])
def test_the_gap_decides(gap_s, sizes):
    assert list(merge_songs(SYLLABLES, gap_s=gap_s)["syllables"]) == sizes


def test_no_syllables_give_no_songs_and_a_wrong_gap_is_refused():
    assert list(merge_songs(SYLLABLES[:0]).columns) == [*COLUMNS, "syllables"]
    for gap_s in (-1, np.nan):
        with pytest.raises(UsageError, match="gap"):
            merge_songs(SYLLABLES, gap_s=gap_s)
