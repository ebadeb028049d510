"""Options hold until they are changed."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
from survey.reviewing import decide, tables_of

import dunnock
from dunnock.audio.writing import write_wav
from dunnock.survey.folder import Survey
from dunnock.survey.importing.rows import write_survey
from dunnock.survey.run import analyze
from dunnock.survey.summary import summarize
from dunnock.synth.voice import RATE


def test_options_hold_until_they_are_changed(cli, model_file, model, audio, tmp_path, jobs_done):
    (tmp_path / "sites.csv").write_text("folder,site,habitat\naudio/north,Pond,wet\naudio/south,Wood,dry\n")
    (tmp_path / "t.csv").write_text(f"label,threshold\n{model.classes[0]},1\n")
    options = ["--timezone", "Asia/Tokyo", "--keep-unknown", "--threshold", 0.2, "--channel", 1]
    options += ["--deployments", tmp_path / "sites.csv", "--thresholds", tmp_path / "t.csv"]

    def run(folder, *options):
        outcome = cli("analyze", model_file, audio, "-o", tmp_path / folder, *options)
        assert outcome.status == 0
        return outcome.err

    run("out", *options)
    run("fresh", *options, "--songs")
    (tmp_path / "t.csv").unlink()
    assert "timezone=Asia/Tokyo" in run("out", "--songs")
    assert tables_of(tmp_path / "out") == tables_of(tmp_path / "fresh")

    (tmp_path / "sites.csv").write_text("folder,site,habitat\naudio/north,Lake,wet\naudio/south,Wood,dry\n")
    run("out", "--no-keep-unknown", "--threshold", 0.3)
    (tmp_path / "sites.csv").unlink()
    assert "Nothing to do" in run("out")
    survey = Survey(tmp_path / "out")
    assert survey.covariates["habitat"].to_dict() == {"Lake": "wet", "Wood": "dry"}
    assert set(survey.about["thresholds"].values()) == {0.3} and not survey.about["keep_unknown"]

    run("out", "--reset")
    run("plain", "--songs", "--channel", 1)
    assert tables_of(tmp_path / "out") == tables_of(tmp_path / "plain")


def test_a_threshold_keeps_the_detections_that_are_shown_to_reach_it(model, audio, tmp_path, jobs_done):
    shown = analyze(model, audio, tmp_path / "out", threshold=0).detections()
    exact = model.analyze(audio, threshold=0)["probability"]
    rounded_up = shown[shown["probability"] > exact].sort_values("probability").groupby("label").first()
    assert len(rounded_up)
    rounded_up["probability"].rename("threshold").to_csv(tmp_path / "t.csv")
    kept = analyze(model, audio, tmp_path / "out", thresholds=tmp_path / "t.csv").detections()
    expected = shown[shown["probability"] >= shown["label"].map(rounded_up["probability"]).fillna(0)]
    pd.testing.assert_frame_equal(kept, expected.reset_index(drop=True))


def test_one_models_class_thresholds_are_not_anothers(model, audio, tmp_path, jobs_done):
    analyze(model, audio, tmp_path / "first", threshold={model.classes[0]: 1})
    following = analyze(replace(model, threshold=0.25), tmp_path / "first", tmp_path / "next")
    assert set(following.about["thresholds"].values()) == {0.25}


def test_the_folders_own_model_continues_it(model_file, audio, tmp_path, jobs_done):
    survey = analyze(shutil.copy(model_file, tmp_path / "gone.dunnock"), audio / "north", tmp_path / "out")
    (tmp_path / "gone.dunnock").unlink()
    assert len(analyze(survey.model_path, audio, survey.folder).files) == 2


def test_another_programs_rows_make_a_survey(model, audio, song, tmp_path, jobs_done):
    north, south = map(str, sorted(audio.glob("*/*")))
    write_wav(audio / "south/nothing.wav", song / 3, RATE)
    rows = pd.DataFrame(
        {"file": [south, north, north], "start_s": 3.0, "end_s": 6.0, "low_hz": np.nan, "high_hz": np.nan}
    )
    rows = rows.assign(label=["owl", "wren", "owl"], probability=[0.2, 0.9, 0.6])
    survey = write_survey(rows, tmp_path / "out", name="Another", recordings=audio.glob("*/nothing*"), threshold=0.5)
    assert survey.detections()["label"].tolist() == ["wren", "owl"] and survey.files["effort_s"].tolist() == [10] * 3
    assert survey.model_path is None and sorted(survey.classes) == ["owl", "wren"]

    # The two share a window, and each has a decision of its own.
    decide(survey.folder, survey.detections()[1:], "noise")
    decide(survey.folder, survey.detections()[:1])
    counts = summarize(survey.folder).sites().query("site == 'north'").set_index("label")
    assert counts[["songs", "confirmed"]].to_dict("index") == {
        "owl": {"songs": 0, "confirmed": 0},
        "wren": {"songs": 1, "confirmed": 1},
    }
    assert len(dunnock.analyze(model, survey.folder, tmp_path / "next").files) == 3
