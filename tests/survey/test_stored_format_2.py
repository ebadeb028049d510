"""Surveys of format 2 must open whole. tests/stored/README.md says what each folder is."""

import lzma
import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from survey.test_stored import RECORDED_AT, STORED, VERDICTS, assert_same_table

import dunnock
from dunnock.audio.identity import read_sound
from dunnock.store.decisions import read_decisions


@pytest.fixture(autouse=True)
def fieldwork(tmp_path, monkeypatch):
    for version in ("v1", "v2"):
        shutil.copytree(STORED / version, tmp_path / version)
    monkeypatch.chdir(tmp_path / "v2")


def assert_as_stored(folder):
    for name in ("detections.csv", "songs.csv", "summary/history.csv"):
        stored = pd.read_csv(STORED / "v2/survey" / name)
        assert_same_table(Path(folder, name), stored, atol=1e-4)
    decisions = read_decisions(folder)
    assert Counter(decisions["verdict"]) == VERDICTS["survey"] and set(decisions["chosen_by"]) == {"spread"}


def test_recordings_keep_their_ids():
    files = dunnock.Survey("survey").files
    assert [read_sound(file)[0] for file in files["file"]] == files["sound"].tolist()


def test_the_survey_continues_with_its_model_and_options(jobs_done):
    dunnock.analyze("survey/survey-model.dunnock", "../v1/audio", "survey")
    assert [Path(job.path).name for job in jobs_done] == ["20250505_040000.wav"], "only the file that had failed"
    assert_as_stored("survey")


def test_its_descriptions_are_scored_without_the_sound(jobs_done):
    shutil.rmtree("../v1")
    dunnock.analyze("survey/survey-model.dunnock", "survey", "next")
    assert not jobs_done
    assert_as_stored("next")


def test_rounded_descriptions_are_read():
    survey = dunnock.Survey("rounded")
    ((boxes, values),) = survey.description_batches()
    np.testing.assert_allclose(boxes["start_s"], survey.detections()["start_s"], atol=1e-6)
    assert values.shape == (6, 876) and values.sum() == pytest.approx(62.546875)


def test_an_interrupted_survey_keeps_the_descriptions_of_its_first_part(jobs_done):
    recording = Path("../v1/long/20250506_040000.wav")
    recording.write_bytes(lzma.decompress(recording.with_suffix(".wav.xz").read_bytes()))
    os.utime(recording, (RECORDED_AT, RECORDED_AT))
    survey = dunnock.analyze("interrupted/survey-model.dunnock", recording, "interrupted")
    assert [job.part for job in jobs_done] == [1]
    assert survey.files["sound"].tolist() == [read_sound(recording)[0]]
    assert [heard.boxes[0, 0] // 60 for _, heard in survey.heard()] == [0, 5]
