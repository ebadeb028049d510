import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from dunnock.arrays import BOX_COLUMNS
from dunnock.audio.writing import encode, write_wav
from dunnock.errors import DunnockError
from dunnock.labels.events import EVENT_COLUMNS
from dunnock.store.decisions import (
    DECISION_COLUMNS,
    add_decisions,
    match_decisions,
    read_decisions,
    undo_decisions,
)
from dunnock.store.examples import reviewed_examples

BOX = [1.0, 1.2, 2000.0, 4000.0]


def decision(file, label, verdict="accepted", seen=BOX, box=None):
    return pd.DataFrame([[str(file), *(box or seen), label, verdict, "wren", 0.8, *seen]], columns=DECISION_COLUMNS)


def test_an_unreviewed_folder_has_no_decisions_and_is_left_alone(tmp_path):
    assert read_decisions(tmp_path).empty
    assert list(reviewed_examples(tmp_path)) == [*EVENT_COLUMNS, "proposed", "not_label", "spot_check"]
    assert not list(tmp_path.iterdir())


def test_the_latest_decision_stands_until_it_is_undone_or_cleared(tmp_path):
    seen = [1.0, 1.2, np.nan, np.nan]
    add_decisions(tmp_path, decision(tmp_path / "a.wav", "wren", seen=seen))
    second = add_decisions(tmp_path, decision(tmp_path / "a.wav", "noise", "rejected", seen=seen))
    assert reviewed_examples(tmp_path)["label"].tolist() == ["noise"]
    undo_decisions(tmp_path, second)
    assert reviewed_examples(tmp_path)["label"].tolist() == ["wren"]
    add_decisions(tmp_path, decision(tmp_path / "a.wav", "", "cleared", seen=seen))
    assert read_decisions(tmp_path).empty


@pytest.mark.parametrize("label", ["NA", "007", "'); DROP TABLE decisions; --", "ミソサザイ"])
def test_labels_stay_text(tmp_path, label):
    add_decisions(tmp_path, decision(tmp_path / "a.wav", label))
    assert read_decisions(tmp_path)["label"].tolist() == [label]


def test_recordings_are_found_after_a_move_with_or_without_them(tmp_path):
    (tmp_path / "old/survey").mkdir(parents=True)
    (tmp_path / "old/a.wav").touch()
    add_decisions(tmp_path / "old/survey", decision(tmp_path / "old/a.wav", "wren"))
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    shutil.copytree(tmp_path / "old/survey", tmp_path / "alone")
    assert read_decisions(tmp_path / "new/survey")["file"].tolist() == [str(tmp_path / "new/a.wav")]
    assert read_decisions(tmp_path / "alone")["file"].tolist() == [str(tmp_path / "old/a.wav")]


def test_a_decision_finds_its_sound_in_another_models_boxes():
    table = pd.DataFrame(
        [
            ["/b.wav", *BOX],
            ["/a.wav", 1.0, 1.2, 6000, 8000],
            ["/a.wav", 1.15, 1.4, 2000, 4000],
            ["/a.wav", 0.98, 1.23, 1500, 4200],
            ["/a.wav", 0.98, 1.23, 0, 16000],
        ],
        columns=["file", *BOX_COLUMNS],
    )
    assert match_decisions(table, decision("/a.wav", "wren")).tolist() == [-1, -1, -1, 0, -1]


def test_every_decision_finds_its_own_row_among_overlapping_ones():
    rng = np.random.default_rng(0)
    start, low = rng.uniform(0, 20, 500), rng.uniform(500, 5000, 500)
    boxes = np.column_stack([start, start + rng.uniform(0, 0.5, 500), low, low + 2000])
    table = pd.DataFrame(boxes, columns=BOX_COLUMNS).assign(file=rng.choice(["/a.wav", "/b.wav"], 500))
    chosen = rng.choice(500, 60, replace=False)
    decisions = pd.concat([decision(table["file"][row], "wren", seen=list(boxes[row])) for row in chosen])
    expected = np.full(500, -1)
    expected[chosen] = np.arange(60)
    assert (match_decisions(table, decisions) == expected).all()


@pytest.mark.parametrize("band", [[2000.0, 4000.0], [np.nan, np.nan]])
def test_of_rows_with_one_box_a_decision_goes_to_the_label_that_it_was_made_on(band):
    table = pd.DataFrame([["/a.wav", 3, 6, *band, label] for label in ("owl", "wren", "tit")], columns=EVENT_COLUMNS)
    made = decision("/a.wav", "noise", "rejected", seen=[3, 6, *band])
    assert match_decisions(table, made).tolist() == [-1, 0, -1]
    # Another name for a boxed sound is still that sound, but a window may hold a second bird.
    assert match_decisions(table[:1], made).tolist() == [-1 if np.isnan(band[0]) else 0]


def test_outside_a_survey_decisions_go_by_the_sound_too(tmp_path, caplog):
    sound = np.random.default_rng(0).normal(0, 0.1, 16000)
    write_wav(tmp_path / "a.wav", sound, 8000)
    add_decisions(tmp_path, decision(tmp_path / "a.wav", "wren").assign(chosen_by="spread"))
    (tmp_path / "a.wav").write_bytes(encode(sound, 8000, "flac"))
    assert read_decisions(tmp_path)[["chosen_by", "follows"]].to_numpy().tolist() == [["spread", ""]]
    write_wav(tmp_path / "a.wav", -sound, 8000)
    assert read_decisions(tmp_path).empty and "Set aside, and kept: 1" in caplog.text


def test_a_manifest_is_corrected_and_keeps_its_groups(tmp_path):
    file = str(tmp_path / "a.wav")
    manifest = pd.DataFrame([[file, *BOX, "type-1"], [file, 3, 3.1, 900, 2000, "type-2"]], columns=EVENT_COLUMNS)
    add_decisions(tmp_path, decision(file, "a", "relabelled", box=[1.05, 1.2, 2000, 4000]))
    add_decisions(tmp_path, decision(file, "b", "drawn", seen=[5, 5.1, 900, 2000]))
    examples = reviewed_examples(tmp_path, manifest.assign(group="bird0"))
    assert examples[["start_s", "label", "group"]].to_numpy().tolist() == [
        [1.05, "a", "bird0"],
        [3, "type-2", "bird0"],
        [5, "b", "bird0"],
    ]


def test_a_newer_or_damaged_store_is_refused_and_kept(tmp_path):
    with closing(sqlite3.connect(tmp_path / "decisions.sqlite")) as store:
        store.execute("PRAGMA user_version = 99")
    with pytest.raises(DunnockError, match="format 99"):
        add_decisions(tmp_path, decision("/a.wav", "wren"))
    (tmp_path / "decisions.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(DunnockError, match="cannot be used"):
        read_decisions(tmp_path)
    assert (tmp_path / "decisions.sqlite").read_bytes() == b"not a database" * 100
