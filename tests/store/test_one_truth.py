"""Tables are exports, and a survey keeps what it knows of its recordings."""

import shutil
import struct
from pathlib import Path

import made_birds
import numpy as np
import pandas as pd
import pytest
import soundfile
from audio_files import put_encoded
from survey.conftest import jobs_done  # noqa: F401
from survey.reviewing import decide, tables_of

import dunnock
from dunnock.audio.writing import encode
from dunnock.store.decisions import read_decisions

STORED = Path(__file__).parents[1] / "stored"
MODEL = STORED / "models/v1-svm-mixture.dunnock"
NAME = "20250503_040000"
pytestmark = pytest.mark.usefixtures("jobs_done")


@pytest.fixture
def analyze(tmp_path):
    for seed, site in enumerate(("north", "south")):
        made_birds.put(tmp_path / "audio" / site / f"{NAME}.wav", made_birds.song("low", seed=seed))
    return lambda **options: dunnock.analyze(MODEL, tmp_path / "audio", tmp_path / "out", **options)


def test_the_exports_are_those_of_the_release_before(tmp_path, cli):
    for name in ("audio", "sites.csv"):
        (shutil.copytree if name == "audio" else shutil.copy)(STORED / "v1" / name, tmp_path / name)
    options = "--deployments", tmp_path / "sites.csv", "--songs", "--keep-unknown", "--threshold", 0.9
    assert cli("analyze", MODEL, tmp_path / "audio", "-o", tmp_path / "survey", *options).status == 1
    for name in ("detections.csv", "songs.csv", "files.csv"):
        stored, today = (pd.read_csv(folder / "survey" / name) for folder in (STORED / "v2", tmp_path))
        pd.testing.assert_frame_equal(today, stored.replace({"file": {r"\.\./v1/": ""}}, regex=True), atol=1e-3)


def test_deleting_the_tables_loses_nothing_and_deleting_the_store_is_an_error(analyze, cli):
    survey = analyze(songs=True)
    tables, found = tables_of(survey.folder), survey.detections()
    ids = pd.concat(survey.detection_batches())["id"]
    for name in ("detections.csv", "files.csv", "survey.json", "summary/daily.csv"):
        (survey.folder / name).unlink()
    assert dunnock.Survey(survey.folder).detections().equals(found) and len(found) == ids.nunique() == 12
    assert tables_of(analyze().folder) == tables
    assert pd.concat(analyze(threshold=0.01).detection_batches())["id"].equals(ids)
    (survey.folder / "journal.sqlite").unlink()
    for command in (
        ["summarize", survey.folder],
        ["analyze", MODEL, survey.folder, "-o", survey.folder.parent / "next"],
    ):
        outcome = cli(*command)
        assert outcome.status == 1 and "has lost journal.sqlite" in outcome.err


def test_a_converted_file_keeps_the_time_and_place_of_its_header(analyze, tmp_path):
    path, samples = tmp_path / f"audio/north/{NAME}.wav", made_birds.song("high")
    notes = b"GUANO|Version: 1.0\nTimestamp: 2025-05-03T14:00:00+10:00\nLoc Position: -27.5 153\n".ljust(100)
    body = encode(samples, made_birds.RATE, "wav")[8:] + b"guan" + struct.pack("<I", len(notes)) + notes
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    before = analyze().files[["time", "latitude", "longitude"]]
    soundfile.write(path.with_suffix(".flac"), *soundfile.read(path, dtype="int16"))
    path.unlink()
    assert analyze().files[before.columns].equals(before) and before["latitude"][0] == -27.5
    (tmp_path / "audio/north").rename(tmp_path / "audio/ridge")
    assert analyze().files[before.columns].equals(before)


def test_an_mp3_of_a_recording_counts_once_and_inherits_its_review(analyze, tmp_path):
    survey, path = analyze(), tmp_path / f"audio/north/{NAME}.wav"
    decide(survey.folder, survey.detections()[:6])
    before = dunnock.summarize(survey.folder).species()[["site", "label", "songs", "state"]]
    put_encoded(path.with_suffix(".mp3"), made_birds.song("low").astype("f4"), made_birds.RATE, "libmp3lame")
    for _ in range(2):
        assert len(analyze().files) == 2
        assert dunnock.summarize(survey.folder).species()[before.columns].equals(before)
        path.unlink(missing_ok=True)
    assert {Path(file).suffix for file in read_decisions(survey.folder)["file"]} == {".mp3"}


def test_other_sound_under_the_name_of_a_converted_file_is_another_recording(analyze, tmp_path):
    path = tmp_path / f"audio/north/{NAME}.wav"
    made_birds.put(path.with_suffix(".flac"), made_birds.song("high"))
    survey = analyze()
    decide(survey.folder, survey.detections().query("file.str.endswith('.flac')")[:1])
    path.with_suffix(".flac").unlink()
    assert len(analyze().files) == 3
    assert [Path(file).suffix for file in read_decisions(survey.folder)["file"]] == [".flac"]


@pytest.mark.parametrize("name", ["tone", NAME])
def test_one_test_tone_at_two_sites_counts_at_both(tmp_path, name):
    for site in ("north", "south", "north backup"):
        made_birds.put(tmp_path / "audio" / site / f"{name}.wav", made_birds.song("low"))
    assert dunnock.analyze(MODEL, tmp_path / "audio", tmp_path / "out").files["site"].tolist() == ["north", "south"]


def test_a_forgotten_folder_leaves_the_survey_and_its_review_returns_with_it(analyze, tmp_path, cli):
    survey = analyze()
    decide(survey.folder, survey.detections()[:1])
    (tmp_path / "audio/north").rename(tmp_path / "away")
    assert len(analyze().files) == 2
    assert (
        cli("analyze", MODEL, tmp_path / "audio", "-o", survey.folder, "--forget", tmp_path / "audio/north").status == 0
    )
    assert "north" not in "".join(tables_of(survey.folder).values()) and read_decisions(survey.folder).empty
    (tmp_path / "away").rename(tmp_path / "audio/north")
    assert len(read_decisions(analyze().folder)) == 1


def test_decisions_that_are_carried_later_reach_the_summaries(analyze, tmp_path):
    survey = analyze()
    dunnock.analyze(MODEL, survey, tmp_path / "next")
    decide(survey.folder, survey.detections()[:1])
    dunnock.analyze(MODEL, survey, tmp_path / "next")
    assert "confirmed" in set(pd.read_csv(tmp_path / "next/summary/species.csv")["state"])


def test_a_table_that_a_spreadsheet_has_locked_leaves_all_tables_as_they_were(analyze, monkeypatch):
    folder, real_open = analyze().folder, Path.open
    before = tables_of(folder)

    def locked(path, mode="r", *arguments, **options):
        if path.name == "files.csv" and "+" in mode:
            raise PermissionError(13, "Access is denied")
        return real_open(path, mode, *arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(dunnock.DunnockError, match=r"files\.csv is open in another"):
        patch.setattr(Path, "open", locked)
        analyze(timezone="UTC")
    assert tables_of(folder) == before
    assert np.all(pd.read_csv(analyze().folder / "detections.csv")["time"].str.endswith("+00:00"))


def test_a_survey_of_the_release_before_opens_on_a_disk_that_cannot_be_written(tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / "v2/survey", tmp_path / "survey")
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    monkeypatch.setattr("os.access", lambda path, mode: False)
    assert dunnock.summarize(folder).sites()["confirmed"].sum() > 0
    assert before == {path: path.read_bytes() for path in folder.rglob("*.*")}
