"""The high bird of the stand-in is ruled out in winter, and the low one in the south."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_birds import put, song
from made_review import opened
from survey.conftest import jobs_done  # noqa: F401
from survey.reviewing import decide

import dunnock
from dunnock.errors import UsageError
from dunnock.review.queues import Queues, View
from dunnock.survey.switching import seek_confirmed
from dunnock.training.extraction import invented

RATE = 32000
LOW, HIGH, CRICKET = "Avis gravis_Low Whistler", "Avis acuta_High Whistler", "Insectum perenne_Steady Cricket"
STORED = Path(__file__).parents[1] / "stored"
pytestmark = pytest.mark.usefixtures("stand_in", "jobs_done")


def recording(path, bird, seed=0, gain=1.0):
    return put(path, gain * song(bird, rate=RATE, seed=seed), RATE)


@pytest.fixture
def analyze(tmp_path):
    """In January: the high bird clearly and then faintly at one site, and both birds at another."""
    recording(tmp_path / "audio/carr/20250105_060000.wav", "high")
    recording(tmp_path / "audio/carr/20250106_060000.wav", "high", 1, FAINT)
    recording(tmp_path / "audio/reeds/20250105_060000.wav", "low", 2)
    recording(tmp_path / "audio/reeds/20250106_060000.wav", "high", 3, FAINT)
    return partial(dunnock.analyze, "birdnet-3", tmp_path / "audio", tmp_path / "out", lat=50, lon=0)


FAINT = 0.3  # a score of about 0.5


def states(folder):
    history = dunnock.summarize(folder).history()
    return history.set_index(["label", "site", "date"])["state"].sort_index()


def test_a_confident_bird_that_is_ruled_out_is_named_listed_and_reviewed_first(analyze, tmp_path, caplog):
    survey = analyze()
    assert set(survey.detections()["label"]) == {LOW} and "High Whistler (Avis acuta) 0.88" in caplog.text
    listed, found = (pd.read_csv(survey.folder / name) for name in ("unexpected.csv", "detections.csv"))
    assert list(listed) == list(found) and set(listed["label"]) == {HIGH} and len(survey.unexpected()) == len(listed)
    assert set(listed["file"]) == {"../audio/carr/20250105_060000.wav"}
    assert HIGH not in set(dunnock.summarize(survey.folder).species()["label"])
    assert "Unexpected here, score 0.88" in dunnock.report(survey.folder).read_text(encoding="utf-8")
    assert dunnock.summarize(survey.folder).evidence().query("label == @HIGH")["grade"].iloc[0] == "unexpected"

    review = opened(survey.folder)
    first = review.songs[Queues(review).page(View("presence"), 0, 12).songs[0]]
    assert first.label == HIGH and first.is_unexpected
    review.accept(None, song=first.number)
    assert dunnock.summarize(survey.folder).occupancy().detections(HIGH).loc["carr", "2025-01-05"] == 1
    seek_confirmed(survey.folder)
    assert states(survey.folder)[HIGH].tolist() == ["confirmed", "unverified", "not recorded", "not recorded"]
    assert pd.read_csv(survey.folder / "unexpected.csv").empty


def test_identify_and_a_stream_name_it_too_and_also_keeps_it(tmp_path, cli, caplog):
    file = recording(tmp_path / "20250105_060000.wav", "high")
    outcome = cli("identify", "birdnet-3", file, "--lat", 50, "--lon", 0, "--language", "de")
    assert HIGH not in outcome.out and "ruled out by the place or week: Hochpfeifer (Avis acuta) 0.88" in outcome.err
    model = dunnock.load_model("birdnet-3")
    for table in (model.identify(file, lat=50, lon=0), model.analyze(file, lat=50, lon=0)):
        assert [each.label for each in table.attrs["unexpected"]] == [HIGH]
    caplog.clear()
    assert not list(dunnock.Stream(model.limited(50, 0, 1), RATE).follow([song("high", rate=RATE)]))
    assert "High Whistler" in caplog.text
    kept = model.identify(file, lat=50, lon=0, also=["Hochpfeifer"], language="pt")
    assert kept[["label", "common_name"]].to_numpy().tolist() == [[HIGH, "assobiador"]] and not kept.attrs["unexpected"]
    with pytest.raises(UsageError, match="among en, de, pt_br"):
        model.identify(file, language="xx")


@pytest.mark.parametrize("name", ["19700101_000012", "20000101_060000"])
def test_a_clock_that_was_never_set_rules_out_no_summer_bird(tmp_path, name):
    file = recording(tmp_path / f"audio/{name}.wav", "high")
    survey = dunnock.analyze("birdnet-3", file, tmp_path / "out", lat=50, lon=0)
    assert set(survey.detections()["label"]) == {HIGH} and "not set" in survey.files["message"].item()
    assert dunnock.load_model("birdnet-3").identify(file, lat=50, lon=0)["label"].item() == HIGH


def test_each_deployment_of_a_recorder_has_its_own_species(tmp_path):
    for seed, day in enumerate(("0503", "0520")):
        recording(tmp_path / f"unit/2025{day}_060000.wav", "low", seed)
    (tmp_path / "sites.csv").write_text(
        "folder,site,latitude,longitude,start,end\nunit,north,50,0,2025-05-01,2025-05-10\nunit,south,-50,0,2025-05-11,"
    )
    survey = dunnock.analyze("birdnet-3", tmp_path / "unit", tmp_path / "out", deployments=tmp_path / "sites.csv")
    assert [set(table["time"].str[5:10]) for table in (survey.detections(), survey.unexpected())] == [
        {"05-03"},
        {"05-20"},
    ]


def test_a_target_that_is_never_found_is_not_detected(analyze):
    survey = analyze(species=["Low Whistler", "Steady Cricket"])
    summary = dunnock.summarize(survey.folder)
    species = summary.species().set_index(["label", "site"])["state"]
    assert species[CRICKET].tolist() == ["not detected"] * 2 and species[LOW, "carr"] == "not detected"
    assert (summary.occupancy().detections(CRICKET) == 0).all(axis=None)


def test_a_reviewers_species_that_was_searched_for_is_not_detected_elsewhere(analyze):
    survey = analyze()
    decide(survey.folder, survey.detections(), CRICKET)
    assert states(survey.folder)[CRICKET].tolist() == ["not detected", "not detected", "confirmed", "not detected"]


def test_a_survey_remembers_its_looks_and_its_language_is_never_stored(analyze, tmp_path):
    before = analyze(quick=False, language="de").detections()
    assert analyze().detections().equals(before)
    assert not any(b"pfeifer" in path.read_bytes() for path in (tmp_path / "out").glob("*.*"))
    assert "Tiefpfeifer" in dunnock.report(tmp_path / "out", language="de").read_text(encoding="utf-8")
    with pytest.raises(UsageError, match="another model"):
        analyze(quick=True)


def test_a_survey_and_a_learned_model_of_the_preview_keep_their_answers(tmp_path, monkeypatch, jobs_done):  # noqa: F811
    monkeypatch.setattr(invented, "FRESH_SCENES", 8)
    folder = shutil.copytree(STORED / "v2/birdnet", tmp_path / "survey")
    for name, model, stored in (
        ("same", "survey-model.dunnock", STORED / "v2/birdnet/detections.csv"),
        ("learned", "model-2.dunnock", STORED / "v2/birdnet-learned.csv"),
    ):
        dunnock.analyze(folder / model, folder, tmp_path / name)
        pd.testing.assert_frame_equal(
            pd.read_csv(tmp_path / name / "detections.csv")[["label", "start_s", "probability"]],
            pd.read_csv(stored)[["label", "start_s", "probability"]],
            atol=2e-4,
        )
    assert all("20250505_040000" in job.path for job in jobs_done), "only the file that had failed"
    again = dunnock.analyze(dunnock.learn(folder), folder, tmp_path / "again").detections()
    assert np.array_equal(again["label"], pd.read_csv(STORED / "v2/birdnet-learned.csv")["label"])
    with pytest.raises(UsageError, match="another model"):
        dunnock.analyze("birdnet-3", folder, folder)


def test_the_preview_opens_without_its_weights(tmp_path, monkeypatch, cli):
    folder = shutil.copytree(STORED / "v2/birdnet", tmp_path / "survey")
    monkeypatch.setenv("DUNNOCK_BIRDNET_WEIGHTS", str(tmp_path / "nowhere"))
    for command in (
        ["info", folder / "model-2.dunnock"],
        ["summarize", folder],
        ["review", folder, "--precision", 0.9],
    ):
        assert cli(*command).status == 0
    assert len(opened(folder).decided) == 2


def test_the_given_place_makes_days_and_hours_local_for_a_clock_in_utc(tmp_path, caplog):
    caplog.set_level("INFO")
    recording(tmp_path / "audio/card/20250105_190000Z.wav", "low")
    survey = dunnock.analyze("birdnet-3", tmp_path / "audio", tmp_path / "out", lat=35.7, lon=139.7)
    assert "Asia/Tokyo" in caplog.text and list(survey.files["timezone"]) == ["Asia/Tokyo"]
    assert pd.Timestamp(survey.files["time"].iloc[0]) == pd.Timestamp("2025-01-05 19:00Z")
    assert list(dunnock.summarize(survey.folder).species()["first_date"]) == ["2025-01-06"]
