"""A survey by a ready-made model, whose species follow each recording's place and week."""

import shutil

import numpy as np
import pytest
from audio_files import riff_chunk, wav_bytes
from survey.conftest import jobs_done  # noqa: F401

import dunnock
from dunnock.labels.names import common_name

RATE = 32000
LOW, HIGH = "Low Whistler", "High Whistler"


@pytest.fixture
def audio(tmp_path):
    """Both birds in each recording. The stand-in's low bird lives north, and its high one is there in summer."""
    time_s = np.arange(6 * RATE) / RATE
    whistles = 0.3 * np.sin(2 * np.pi * np.where(time_s < 3, 2570, 6170) * time_s) * (time_s % 1 < 0.6)
    south = riff_chunk(b"guan", b"GUANO|Version:1.0\nLoc Position:-30 20\n")
    for seed, (name, notes) in enumerate(
        [("a/20250110_050000", b""), ("a/20250710_050000", b""), ("b/20250710_050000", south)]
    ):
        sound = whistles + np.random.default_rng(seed).normal(0, 0.001, len(whistles))
        (path := tmp_path / f"audio/{name}.wav").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(wav_bytes(32767 * sound, RATE, after=notes))
    return tmp_path / "audio"


def birds(folder):
    survey = dunnock.Survey(folder)
    found = survey.detections()
    return [set(map(common_name, found["label"][found["file"] == file])) for file in survey.files["file"]]


def test_each_recording_is_limited_by_its_own_place_and_week(cli, stand_in, audio, tmp_path, jobs_done):  # noqa: F811
    def run(*options, inputs=audio):
        assert cli("analyze", "birdnet-3", inputs, "-o", tmp_path / "out", *options).status == 0
        return birds(tmp_path / "out")

    assert run() == [{LOW, HIGH}, {LOW, HIGH}, {HIGH}]
    assert sorted(map(common_name, dunnock.Survey(tmp_path / "out").classes)) == [HIGH, LOW]
    (tmp_path / "sites.csv").write_text("folder,lat,lon\na,50,0\nb,50,0\n")
    dunnock.analyze("birdnet-3", audio, tmp_path / "fresh", deployments=tmp_path / "sites.csv")
    shutil.rmtree(audio)
    jobs_done.clear()

    survey = tmp_path / "out"
    assert run("--deployments", tmp_path / "sites.csv", inputs=survey) == [{LOW}, {LOW, HIGH}, {LOW, HIGH}]
    assert (survey / "detections.csv").read_bytes() == (tmp_path / "fresh/detections.csv").read_bytes()
    assert run("--week", 2, inputs=survey) == [{LOW}] * 3
    assert run("--lat", -30, "--lon", 0, "--week", 30, inputs=survey) == [{HIGH}] * 3
    (tmp_path / "list.txt").write_text(f"{LOW}\n")
    assert run("--species", tmp_path / "list.txt", inputs=survey) == [{LOW}] * 3
    (tmp_path / "list.txt").unlink()
    assert run("--songs", inputs=survey) == [{LOW}] * 3
    assert run("--lat", -30, "--lon", 0, inputs=survey) == [{HIGH}] * 3, "a place replaces the list"
    assert not jobs_done


def test_without_descriptions_a_new_place_reads_the_sound(stand_in, audio, tmp_path, jobs_done, caplog):  # noqa: F811
    dunnock.analyze("birdnet-3", audio / "a", tmp_path / "out", descriptions=False)
    assert "every species of the world" in caplog.text
    (audio / "a/20250710_050000.wav").unlink()
    dunnock.analyze("birdnet-3", audio / "a", tmp_path / "out", lat=50, lon=0, week=2)
    assert birds(tmp_path / "out") == [{LOW}, {LOW, HIGH}] and "their sound is not here: 1 file" in caplog.text


def test_workers_download_nothing(stand_in, audio, tmp_path):
    survey = dunnock.analyze("birdnet-3", audio, tmp_path / "out", workers=2)
    assert sorted((stand_in / "downloads").read_text().split()) == ["acoustic", "geo"]
    assert birds(survey.folder) == [{LOW, HIGH}, {LOW, HIGH}, {HIGH}]
    assert not dunnock.analyze(survey.model_path, audio, survey.folder).problems
