import logging
from pathlib import Path

import pandas as pd
import pytest
from audio_files import put_wav

from dunnock.audio.finder import find_audio
from dunnock.errors import LabelError, UsageError
from dunnock.store.decisions import DECISION_COLUMNS, add_decisions
from dunnock.store.examples import gather_examples

RAVEN = "Begin Time (s)\tEnd Time (s)\tAnnotation\n"


@pytest.fixture
def lay_out(tmp_path):
    def make(*recordings, texts=None):
        for name in recordings:
            put_wav(tmp_path / name)
        for name, text in (texts or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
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


@pytest.mark.parametrize(
    ("recordings", "classes"),
    [
        (["train_audio/a/1.wav", "train_audio/b/2.wav", "train_soundscapes/3.wav", "noise/4.wav"], "a b noise"),
        (["train/a/1.wav", "train/b/2.wav", "test/a/3.wav"], "a b"),
        (["contest/birds/a/1.wav", "contest/birds/b/day 1/2.wav"], "a b"),
        (["Raven/song/1.wav", "Raven/call/2.wav", "wren/song/3.wav"], "Raven wren"),
        (["wren/day 1/1.wav", "wren/day 2/2.wav", "noise/3.wav"], "noise wren"),
        (["Pica pica/north/1.wav", "Pica pica/south/2.wav"], "Pica pica"),
        (["noise/rain/1.wav", "noise/wind/2.wav"], "noise"),
        (["train/1.wav", "boat/2.wav", "-/3.wav"], "- boat train"),
    ],
)
def test_class_folders_inside_a_collection(lay_out, recordings, classes):
    assert " ".join(sorted(set(gather_examples(lay_out(*recordings))["label"]))) == classes


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("-wren", [["other", "wren"]]),
        ("wren,robin", [["wren", ""], ["robin", ""]]),
        ("Pica pica_Magpie, Corvus corax_Raven", [["Pica pica_Magpie", ""], ["Corvus corax_Raven", ""]]),
        ("wren,-robin", [["wren", ""]]),
        ("-wren,-robin", [["other", "wren"], ["other", "robin"]]),
        ("Tit, great", [["Tit, great", ""]]),
        ("wren, alarm", [["wren, alarm", ""]]),
        ("Parus major_Tit,Great", [["Parus major_Tit,Great", ""]]),
    ],
)
def test_birdnets_folder_names(lay_out, caplog, name, rows):
    folder = lay_out("wren/a.wav", "-owl/b.wav")
    put_wav(folder / name / "c.wav", 1)
    table = gather_examples(folder)
    assert table.loc[table["file"].str.endswith("c.wav"), ["label", "not_label"]].to_numpy().tolist() == rows
    assert ("taken for one class" in caplog.text) == ("," in rows[0][0])
    assert "several labels" not in caplog.text


def test_one_recording_under_two_labels_is_said(lay_out, caplog):
    folder = lay_out("wren/a.wav", "robin/copy.wav")
    unlike = (folder / "wren/a.wav").read_bytes()[:-2] + b"\1\1"
    (folder / "robin/other.wav").write_bytes(unlike)
    assert len(gather_examples(folder)) == 3
    assert "1 recording(s) stand under several labels" in caplog.text
    assert f"robin ({folder}/robin/copy.wav) and wren ({folder}/wren/a.wav)" in caplog.text
    gather_examples(pd.DataFrame({"file": folder / "wren/a.wav", "label": ["Cetti's", "Cetti’s"]}))
    assert "Cetti's (table row 0) and Cetti’s (table row 1)" in caplog.text
    assert "differ only in case or punctuation" in caplog.text


@pytest.mark.parametrize(
    ("table", "written", "recording", "paired"),
    [
        ("t.txt", r"D:\survey\siteB\x.wav", "survey/siteA/x.wav", False),
        ("t.txt", r"D:\north\Data\x.wav", "south/Data/x.wav", False),
        ("t.txt", r"D:\north\2025-05-10\x.wav", "south/2025-05-10/x.wav", False),
        ("t.txt", r"D:\north\2025-05-10\x.wav", "north/2025-05-11/x.wav", False),
        ("t.txt", r"SMA02019\x.wav", "SMA02020/x.wav", False),
        ("tables/siteB/x.txt", "", "audio/siteA/x.wav", False),
        ("t.txt", r"D:\survey\Site A\Data\x.wav", "copy/site-a/x.wav", True),
        ("t.txt", r"D:\survey\siteB\x.wav", "Sound files/x.wav", True),
        ("t.txt", r"C:\Users\ana\Desktop\x.wav", "siteA/x.wav", True),
        ("siteA/t.txt", r"E:\card\x.wav", "siteA/audio/x.wav", True),
        ("tables/siteA/x.txt", "", "audio/siteA/x.wav", True),
        ("Raven_tables/x.txt", "", "siteA/x.wav", True),
    ],
)
def test_labels_never_go_on_another_sites_recording(lay_out, caplog, table, written, recording, paired):
    folder = lay_out(recording, texts={table: f"Begin Path\t{RAVEN}{written}\t0\t1\tbird\n"})
    if paired:
        assert named(gather_examples(folder), folder) == [(recording, "bird")]
    else:
        with pytest.raises(LabelError, match="its recording was not found"):
            gather_examples(folder)
    assert ("another site" in caplog.text) != paired


def test_mirrored_folders_pair_namesakes_by_site(lay_out):
    texts = {f"labels/{site}/x.txt": f"0\t1\t{site}\n" for site in "AB"}
    folder = lay_out("audio/A/x.wav", "audio/B/x.wav", texts=texts)
    assert named(gather_examples(folder), folder) == [("audio/A/x.wav", "A"), ("audio/B/x.wav", "B")]


def test_tables_of_two_sites_for_one_unplaced_recording_are_said(lay_out, caplog):
    texts = {f"{site}.txt": f"Begin Path\t{RAVEN}D:/{site}/x.wav\t0\t1\t{site}\n" for site in "AB"}
    gather_examples(lay_out("x.wav", texts=texts))
    assert "labels made in different folders" in caplog.text


def test_one_box_on_two_channels_is_two_examples(lay_out):
    texts = {f"a.Table.{channel}.txt": f"Channel\t{RAVEN}{channel}\t0\t1\tx\n" for channel in "12"}
    folder = lay_out("a.wav", texts=texts | {"a.txt": "0\t1\tx\n"})
    assert gather_examples(folder)["channel"].tolist() == [1, 2]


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


def test_a_group_is_not_split_by_its_spelling(lay_out, caplog):
    files = [lay_out(f"{name}.wav") / f"{name}.wav" for name in "abc"]
    groups = ["Étang nord", "E\u0301tang\u00a0nord", "étang nord"]
    table = gather_examples(pd.DataFrame({"file": files, "label": "x", "group": groups}))
    assert table["group"].tolist() == ["Étang nord", "Étang nord", "étang nord"]
    assert "these groups differ only in case" in caplog.text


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
    guesses = "file,start_s,end_s,low_hz,high_hz,label,probability,time\n../wren/a.wav,0,1,100,900,guess,0.9,\n"
    files = "file,duration_s,status,message,time,site,timezone,latitude,longitude\n../wren/a.wav,2,ok,,,wren,,,\n"
    texts = {"out/detections.csv": guesses, "out/files.csv": files, "out/a.txt": "0\t1\tguess\n"}
    folder = lay_out("wren/a.wav", texts=texts | {"out/survey.json": '{"channel": 2}'})
    assert named(gather_examples(folder), folder) == [("wren/a.wav", "wren")]
    with pytest.raises(LabelError, match="dunnock review"):
        gather_examples(folder / "out")
    box = {"start_s": 1.0, "end_s": 1.5, "low_hz": 100.0, "high_hz": 900.0}
    decision = {"file": str(folder / "wren/a.wav"), **box, "label": "noise", "verdict": "rejected", "proposed": "guess"}
    add_decisions(folder / "out", pd.DataFrame([decision]).reindex(columns=DECISION_COLUMNS).fillna(0))
    assert named(gather_examples(folder / "out"), folder) == [("wren/a.wav", "noise")]
    assert gather_examples(folder / "out")["channel"].tolist() == [2]


def test_a_folder_is_listed_once_however_many_of_its_label_files_are_named(tmp_path, monkeypatch):
    for name in "abc":
        put_wav(tmp_path / f"{name}.wav")
        (tmp_path / f"{name}.txt").write_text("0\t1\twren\n")
    listed, iterdir = [], Path.iterdir
    monkeypatch.setattr(Path, "iterdir", lambda folder: listed.append(folder) or iterdir(folder))
    assert len(gather_examples([tmp_path / f"{name}.txt" for name in "abc"])) == 3
    assert listed == [tmp_path]
