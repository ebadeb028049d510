import logging

import pandas as pd
import pytest
from audio_files import put_wav

from dunnock.audio.finder import find_audio
from dunnock.errors import LabelError, UsageError
from dunnock.labels.decisions import DECISION_COLUMNS, add_decisions
from dunnock.labels.examples import gather_examples

RAVEN = "Begin Time (s)\tEnd Time (s)\tAnnotation\n"


@pytest.fixture
def lay_out(tmp_path):
    def make(*recordings, texts=None):
        for name in recordings:
            put_wav(tmp_path / name)
        for name, text in (texts or {}).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path

    return make


def named(table, folder):
    return sorted(zip(table["file"].str.removeprefix(f"{folder}/"), table["label"], strict=True))


def test_one_folder_per_class(lay_out, caplog):
    caplog.set_level(logging.INFO, "dunnock")
    recordings = [
        "Pica pica_Magpie/day 1/a.WAV",
        "Noise/b.wav",
        "wren/c.wav",
        "Wren/d.wav",
        "loose.wav",
        "wren/._c.wav",
    ]
    folder = lay_out(*recordings, texts={"wren/notes.txt": "from the garden", "wren/empty.txt": ""})
    table = gather_examples(folder)
    assert named(table, folder) == sorted((name, name.split("/")[0]) for name in recordings[:4])
    assert table["start_s"].isna().all()
    assert table["group"].equals(table["file"])
    for message in ["Noise: 1 in 1 recording(s), negative", "'Wren' and 'wren'", "loose.wav", "notes.txt"]:
        assert message in caplog.text


def test_annotations_pair_with_their_audio(lay_out, caplog):
    caplog.set_level(logging.INFO, "dunnock")
    texts = {
        "s/a.1.Table.1.selections.txt": RAVEN + "0\t1\tx\n",
        "s/a.1.txt": "0\t1\tx\n",
        "s/quiet.Table.1.selections.txt": RAVEN,
        "labels/far_labels.txt": "0\t1\ty\n",
        "s/a.2.txt": "0\t1\torphan\n",
    }
    folder = lay_out("s/a.1.WAV", "s/a.wav", "s/quiet.wav", "s/far.wav", "noise/rain.wav", texts=texts)
    table = gather_examples(folder)
    assert named(table, folder) == [
        ("noise/rain.wav", "noise"),
        ("s/a.1.WAV", "x"),
        ("s/far.wav", "y"),
        ("s/quiet.wav", "unknown"),
    ]
    assert table.loc[table["label"] == "unknown", ["start_s", "end_s"]].to_numpy().tolist() == [[0, 0]]
    for message in ["paired 4 annotation file(s) with 3", "a.2.txt", "s/a.wav"]:
        assert message in caplog.text
    assert named(gather_examples([folder / "s/a.1.WAV"]), folder) == [("s/a.1.WAV", "x")]
    with pytest.raises(LabelError, match=r"a\.wav: no annotation"):
        gather_examples(folder / "s/a.wav")


def test_sites_do_not_become_classes_when_annotations_fail_to_pair(lay_out):
    with pytest.raises(LabelError, match=r"mine\.txt: its recording was not found"):
        gather_examples(lay_out("site-a/a.wav", "site-b/b.wav", texts={"site-a/mine.txt": "0\t1\tx\n"}))


def test_a_manifest_in_the_folder_wins(lay_out):
    manifest = "file,label,Group,fold,note\nx/a.wav,p,07,1,hi\nx/a.wav,q,,1,\nx/b.wav,p,,2,\n"
    folder = lay_out("x/a.wav", "x/b.wav", "y/c.wav", texts={"labels.csv": manifest})
    assert gather_examples(folder)[["group", "fold", "note", "origin"]].to_numpy().tolist() == [
        ["07", 1, "hi", f"{folder}/labels.csv line 2"],
        ["07", 1, "", f"{folder}/labels.csv line 3"],
        [f"{folder}/x/b.wav", 2, "", f"{folder}/labels.csv line 4"],
    ]


def test_a_name_that_is_not_text_is_named(lay_out):
    folder = lay_out("wren/caf\udce9.wav")
    for search in (gather_examples, find_audio):
        with pytest.raises(UsageError, match=r"caf\\xe9.wav: not a UTF-8 name"):
            search(folder)
    assert find_audio(folder, any_name=True) == [folder / "wren/caf\udce9.wav"]


def test_missing_audio_names_the_line(lay_out):
    with pytest.raises(LabelError, match=r"labels\.csv line 3: the recording .*b\.wav is not there"):
        gather_examples(lay_out("a.wav", texts={"labels.csv": "file,label\na.wav,x\nb.wav,x\n"}))


def test_a_dataframe_is_a_manifest(lay_out, monkeypatch):
    folder = lay_out("a.wav", "b.wav")
    monkeypatch.chdir(folder)
    given = pd.DataFrame({"file": ["a.wav", folder / "b.wav"], "label": [7, 8], "group": [1, 1]})
    table = gather_examples(given)
    assert (named(table, folder), table["group"].tolist()) == ([("a.wav", "7"), ("b.wav", "8")], ["1", "1"])
    assert given.columns.tolist() == ["file", "label", "group"]
    pd.testing.assert_frame_equal(gather_examples(table), table)
    with pytest.raises(LabelError, match="table row 1: it ends"):
        gather_examples(given.assign(start_s=[0, 2], end_s=1))


def test_only_the_reviewed_part_of_a_survey_is_learned(lay_out):
    guesses = "file,start_s,end_s,label\n../wren/a.wav,0,1,guess\n"
    texts = {"out/detections.csv": guesses, "out/files.csv": "file,status\n", "out/a.txt": "0\t1\tguess\n"}
    folder = lay_out("wren/a.wav", texts=texts)
    assert named(gather_examples(folder), folder) == [("wren/a.wav", "wren")]
    with pytest.raises(LabelError, match="dunnock review"):
        gather_examples(folder / "out")
    box = {"start_s": 1.0, "end_s": 1.5, "low_hz": 100.0, "high_hz": 900.0}
    decision = {"file": str(folder / "wren/a.wav"), **box, "label": "noise", "verdict": "rejected", "proposed": "guess"}
    add_decisions(folder / "out", pd.DataFrame([decision]).reindex(columns=DECISION_COLUMNS).fillna(0))
    assert named(gather_examples(folder / "out"), folder) == [("wren/a.wav", "noise")]
