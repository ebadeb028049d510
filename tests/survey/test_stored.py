"""What version 0.1.0 stored must open whole. tests/stored/README.md says what each folder is."""

import json
import lzma
import os
import shutil
import sqlite3
from collections import Counter
from dataclasses import replace
from pathlib import Path

import made_birds
import numpy as np
import pandas as pd
import pytest
import soundfile
from survey.reviewing import tables_of

import dunnock
from dunnock.audio.identity import read_sound
from dunnock.errors import UsageError
from dunnock.review.folder import open_folder
from dunnock.review.review import Review
from dunnock.store.decisions import read_decisions
from dunnock.store.examples import gather_examples
from dunnock.store.migrations import migrate

STORED = Path(__file__).parents[1] / "stored"
MODEL = STORED / "models/v1-svm-mixture.dunnock"
RECORDED_AT = 1746500000
TIT = "Mésange à tête noire"
SURVEY_OPTIONS = {"deployments": "sites.csv", "songs": True, "keep_unknown": True, "threshold": 0.9}
VERDICTS = {
    "survey": {"accepted": 7, "rejected": 7, "relabelled": 3, "drawn": 1},
    "clusters": {"grouped": 8, "accepted": 2, "rejected": 1, "relabelled": 1, "drawn": 1},
}
REVIEWED_LABELS = {
    "survey": {"low": 5, "high": 4, "noise": 7, "unknown": 1, TIT: 1},
    "clusters": {"a": 4, "b": 7, "click": 1, "noise": 1},
}
# "Other bird" teaches only that the sound is not the proposed class.
EXAMPLES = REVIEWED_LABELS | {"survey": {"low": 5, "high": 4, "noise": 8, TIT: 1}}
MOVED_BOX = {"survey": (4, (1.3876, 1.512, 2000, 3200)), "clusters": (7, (0.4878, 0.6123, 5000, 7500))}


@pytest.fixture(autouse=True)
def fieldwork(tmp_path, monkeypatch):
    """Work in a copy of the stored folders."""
    monkeypatch.chdir(shutil.copytree(STORED / "v1", tmp_path / "fieldwork"))
    for recording in Path("audio").glob("*/*"):
        os.utime(recording, (RECORDED_AT, RECORDED_AT))


def assert_same_table(path, stored, **tolerance):
    """Today's table may have gained columns. Its `confirmed` counts songs, where the stored one counts syllables."""
    table = pd.read_csv(path)[stored.columns]
    if "confirmed" in stored:
        assert (table["confirmed"] <= stored[["songs", "confirmed"]].min(axis=1)).all()
        table, stored = (each.assign(confirmed=each["confirmed"] > 0) for each in (table, stored))
    pd.testing.assert_frame_equal(table, stored, **tolerance)


def assert_as_stored(name):
    assert_same_table(Path("survey", name), pd.read_csv(STORED / "v1/survey" / name))


def test_the_surveys_tables_are_read():
    survey = dunnock.Survey("survey")
    assert Counter(survey.detections()["label"]) == {"high": 18, "low": 17, "unknown": 1}
    assert Counter(survey.files["status"]) == {"ok": 6, "failed": 1}
    assert Counter(survey.files["site"]) == {"Alder carr": 2, "Reed bed": 5}
    assert all(Path(file).is_file() for file in survey.files["file"])
    assert survey.about["thresholds"] == {"high": 0.9, "low": 0.9}


def test_the_survey_is_summarised_as_it_was(cli):
    shutil.rmtree("survey/summary")
    assert cli("summarize", "survey").status == 0
    for name in ("sites", "daily", "hourly", "history"):
        assert_as_stored(f"summary/{name}.csv")


def test_the_survey_is_reported():
    page = dunnock.report("survey").read_text(encoding="utf-8")
    for expected in (TIT, "20250505_040000.wav", "data:audio"):
        assert expected in page


@pytest.mark.parametrize("folder", VERDICTS)
def test_a_review_continues_with_every_decision(folder):
    migrate(Path(folder))
    decisions = read_decisions(folder)
    assert Counter(decisions["verdict"]) == VERDICTS[folder]
    assert all(Path(file).is_file() for file in decisions["file"])
    review = Review(open_folder(folder))
    assert Counter(decision.label for decision in review.decisions.values()) == REVIEWED_LABELS[folder]
    moved_row, moved_to = MOVED_BOX[folder]
    assert review.box(moved_row) == moved_to
    review.reject(moved_row)
    assert Counter(read_decisions(folder)["verdict"])["rejected"] == VERDICTS[folder]["rejected"] + 1


def test_precision_counts_the_stored_decisions(cli):
    assert cli("review", "survey", "--precision", 0.9).out.splitlines()[1].startswith("high,18,9,3,")


@pytest.mark.parametrize(("folder", "classes"), [("survey", {"low", "high", TIT}), ("clusters", {"a", "b", "click"})])
def test_the_decisions_are_trained_on(folder, classes):
    assert Counter(gather_examples(folder)["label"]) == EXAMPLES[folder]
    assert set(dunnock.train(folder, recipe="nn-mfcc").classes) == classes


@pytest.mark.parametrize("open_model", [Path, dunnock.load_model], ids=["file", "loaded"])
def test_the_survey_continues_with_its_model(open_model, jobs_done):
    """A loaded model is known by its `file_sha256`, as saving it again need not give the bytes of its file."""
    for name in ("detections.csv", "songs.csv"):
        Path("survey", name).unlink()
    dunnock.analyze(open_model(MODEL), "audio", "survey", **SURVEY_OPTIONS)
    assert [Path(job.path).name for job in jobs_done] == ["20250505_040000.wav"], "only the file that had failed"
    for name in ("detections.csv", "songs.csv", "summary/history.csv"):
        assert_as_stored(name)

    made_birds.put(Path("audio/south/later.flac"), made_birds.song("high"))
    survey = dunnock.analyze(open_model(MODEL), "audio", "survey", **SURVEY_OPTIONS)
    assert Counter(survey.detections()["label"]) == {"high": 24, "low": 17, "unknown": 1}


def test_a_loaded_model_is_recognised_after_the_model_format_changes(jobs_done, monkeypatch):
    model = dunnock.load_model(MODEL)
    monkeypatch.setattr("dunnock.model.file.__version__", "9.9.9")
    assert len(dunnock.analyze(model, "audio", "survey", **SURVEY_OPTIONS).detections()) == 36


def test_a_changed_copy_of_the_model_is_refused(jobs_done):
    changed = replace(dunnock.load_model(MODEL), classes=("low", "high"))
    with pytest.raises(UsageError, match="another model"):
        dunnock.analyze(changed, "audio", "survey")


def test_an_interrupted_survey_does_only_the_part_that_was_left(jobs_done):
    recording = Path("long/20250506_040000.wav")
    recording.write_bytes(lzma.decompress(recording.with_suffix(".wav.xz").read_bytes()))
    os.utime(recording, (RECORDED_AT, RECORDED_AT))
    survey = dunnock.analyze(MODEL, recording, "interrupted")
    assert survey.files["sound"].tolist() == [read_sound(recording)[0]] and not survey.described_files
    found = survey.detections()
    assert [job.part for job in jobs_done] == [1]
    for label, song_s in (("low", 10), ("high", 304)):
        starts_s = found["start_s"][found["label"] == label]
        np.testing.assert_allclose(starts_s, song_s + made_birds.STARTS_S, atol=0.01)


def assert_review_is_whole(folder):
    assert Counter(read_decisions(folder)["verdict"]) == VERDICTS["survey"]
    stored = pd.read_csv(STORED / "v1/survey/summary/history.csv")
    assert_same_table(Path(folder, "summary/history.csv"), stored)


def test_the_survey_keeps_its_options_and_gains_identities(jobs_done):
    Path("sites.csv").unlink()
    survey = dunnock.analyze(MODEL, "audio", "survey")
    for name in ("detections.csv", "songs.csv", "files.csv"):
        assert_as_stored(name)
    assert_review_is_whole("survey")
    fresh = dunnock.analyze(MODEL, "audio", "fresh")
    assert survey.files["sound"].tolist() == fresh.files["sound"].tolist()
    assert set(read_decisions("survey")["sound"]) <= set(fresh.files["sound"]) - {""}


@pytest.mark.parametrize("meanwhile", ["unplugged", "moved", "converted"])
def test_the_review_outlives_what_happens_before_the_migration(meanwhile, jobs_done):
    if meanwhile == "unplugged":
        Path("audio").rename("disk")
        dunnock.analyze(MODEL, "survey", "survey")
        assert_review_is_whole("survey")
        Path("disk").rename("audio")
    if meanwhile == "converted":
        for path in list(Path("audio").glob("*/*.flac")):
            soundfile.write(path.with_suffix(".wav"), *soundfile.read(path, dtype="int16"))
            path.unlink()
    Path("elsewhere").mkdir()
    for name in ("audio", "sites.csv"):
        Path(name).rename(Path("elsewhere", name))
    survey = dunnock.analyze(MODEL, "elsewhere/audio", "survey", deployments="elsewhere/sites.csv")
    assert len(survey.files) == 7 and len(jobs_done) == (7 if meanwhile == "converted" else 1)
    assert_review_is_whole("survey")
    assert Counter(gather_examples("survey")["label"]) == EXAMPLES["survey"]


def test_decisions_on_a_file_replaced_before_the_migration_are_set_aside(jobs_done):
    decided = read_decisions(dunnock.Survey("survey").folder)["file"]
    made_birds.put(Path(decided[0]), made_birds.song("high") / 2)
    dunnock.analyze(MODEL, "audio", "survey")
    assert read_decisions("survey")["file"].tolist() == decided[decided != decided[0]].tolist()


def test_the_survey_is_the_source_of_another_and_stays_as_it_is(jobs_done):
    migrate(Path("survey"))
    before = {path: path.read_bytes() for path in Path("survey").glob("*.*")}
    dunnock.analyze(MODEL, "survey", "next")
    assert_review_is_whole("next")
    assert before == {path: path.read_bytes() for path in Path("survey").glob("*.*")}


def test_a_kill_at_any_step_of_the_migration_loses_nothing(jobs_done, monkeypatch):
    """A kill leaves the files as they are at that moment, so they are copied before each statement that commits."""
    connect, moments = sqlite3.connect, []

    def copy_survey(statement):
        if statement.startswith(("COMMIT", "ALTER TABLE parts ADD digests")):
            moments.append(shutil.copytree("survey", f"killed-{len(moments)}"))

    def watched(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(copy_survey)
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", watched)
        dunnock.analyze(MODEL, "audio", "survey")
    assert len(moments) > 5
    for folder in moments:
        assert len(dunnock.Survey(folder).detections()) == 36
        assert Counter(read_decisions(folder)["verdict"]) == VERDICTS["survey"]
        dunnock.analyze(MODEL, "audio", folder)
        assert tables_of(Path(folder)) == tables_of(Path("survey"))
    assert {Path(job.path).name for job in jobs_done} == {"20250505_040000.wav"}


def test_an_evaluation_has_every_table_and_column_that_it_had(cli):
    """Dunnock never reads this JSON, but users' scripts do."""
    stored = json.loads(Path("evaluation.json").read_text(encoding="utf-8"))
    outcome = cli("evaluate", "train.csv", "--test", "test.csv", "--recipe", "nn-mfcc", "--fully-annotated", "--json")
    today = json.loads(outcome.out)
    assert today["format_version"] == stored.pop("format_version") == 1
    assert today.keys() >= stored.keys()
    for name in stored.keys() - {"notes", "problems"}:
        assert set(pd.DataFrame(today[name])) >= set(pd.DataFrame(stored[name])), name
    assert [row["true"] for row in today["events"]] == [row["true"] for row in stored["events"]] == [6, 6, 12]
