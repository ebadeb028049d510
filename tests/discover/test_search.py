import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_birds import put, song, trained

import dunnock
from dunnock.discover.query import Extractor, description_digest, read_example
from dunnock.discover.search import APART_S, best_apart, search
from dunnock.discover.selection import Selection
from dunnock.errors import AudioError, UsageError
from dunnock.labels.reading import read_labels
from dunnock.survey.folder import Survey
from dunnock.survey.hits import searched_survey
from dunnock.synth import aviary
from dunnock.synth.voice import RATE


def test_other_individuals_of_the_species_come_first(tmp_path, cli):
    for name in aviary.write_training_set(tmp_path):
        example = tmp_path / name / "take-1.wav"
        hits = pd.read_csv(io.StringIO(cli("search", example, tmp_path, "--top", 5, "--per-file", 1).out))
        assert len(hits) == 5 and hits["similarity"].is_monotonic_decreasing
        assert sorted(map(Path, hits["file"][:3])) == [example.with_name(f"take-{take}.wav") for take in (2, 3, 4)]


def test_a_part_of_a_recording_finds_the_same_bird_elsewhere_in_it():
    samples, truth = aviary.soundscape(duration_s=70)
    last = truth[truth["start_s"] > 62].iloc[0]
    hits = search(samples, samples, rate=RATE, start_s=last["start_s"], end_s=last["end_s"], top=5)
    nearest = np.abs(hits[["start_s"]].to_numpy() - truth["start_s"].to_numpy()).argmin(axis=1)
    assert truth["label"][nearest].tolist() == [last["label"]] * 5
    assert last.name not in nearest
    assert np.diff(np.sort(hits["start_s"])).min() >= APART_S


def test_only_the_best_of_close_sounds_is_a_hit():
    boxes = np.array([[0.0], [1], [3.5], [4.5], [9]])
    assert best_apart(boxes, np.array([0.5, 0.9, 0.8, 0.7, 0.1]), 9).tolist() == [1, 3, 4]


def test_silence_is_no_example_and_has_no_hits():
    song, silence = aviary.soundscape(duration_s=5)[0], np.zeros(RATE)
    assert search(song, silence, rate=RATE).empty
    with pytest.raises(AudioError, match="no sound stands out"):
        search(silence, song, rate=RATE)
    with pytest.raises(UsageError):
        search(song, song, rate=RATE, start_s=2, end_s=1)


def test_several_examples_find_each_of_their_birds_but_not_themselves_or_their_copies(tmp_path, cli):
    for bird in ("low", "high"):
        put(tmp_path / "examples" / f"{bird}.flac", song(bird, seed=0))
        put(tmp_path / "card" / f"copy-of-{bird}.wav", song(bird, seed=0))
        put(tmp_path / "card" / f"{bird}.wav", song(bird, seed=1))
    examples, low, high = (tmp_path / "examples" / name for name in ("", "low.flac", "high.flac"))
    hits = search(examples.glob("*.flac"), tmp_path.rglob("*.*"))
    assert sorted(Path(file).name for file in hits["file"]) == ["high.wav", "low.wav"]
    alone = [search(example, tmp_path / "card" / f"{example.stem}.wav")["similarity"][0] for example in (low, high)]
    assert sorted(hits["similarity"]) == pytest.approx(sorted(alone), abs=2e-4)
    for given in ([examples], [low, "-e", high], ["--example", high, low]):
        assert pd.read_csv(io.StringIO(cli("search", *given, tmp_path).out))["file"].tolist() == hits["file"].tolist()
    assert "write -e before it" in cli("search", low, high, tmp_path / "card").err
    assert cli("search", examples, tmp_path, "--start", 1).status == 2


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    """Three recordings, one of more than a chunk."""
    folder = tmp_path_factory.mktemp("surveyed")
    for seed, (name, duration_s) in enumerate({"a": 20, "b": 66, "c": 6}.items()):
        put(folder / "audio" / f"{name}.wav", aviary.soundscape(duration_s=duration_s, seed=seed)[0], RATE)
    model = trained("species", tmp_path_factory.getbasetemp())[0]
    return dunnock.analyze(model, folder / "audio", folder / "survey", workers=1)


@pytest.mark.parametrize("limits", [{"top": 7}, {"top": 500}, {"top": 5, "per_file": 2}])
def test_kept_descriptions_give_the_hits_that_the_sound_gives(surveyed, limits, monkeypatch):
    examples = {"example": surveyed.files["file"][0], "start_s": 10, "end_s": 13}
    batches = [
        (table[first : first + 50], values[first : first + 50])
        for table, values in surveyed.description_batches()
        for first in range(0, len(table), 50)
    ]
    monkeypatch.setattr(Survey, "description_batches", lambda self: iter(batches))
    kept = search(audio=surveyed.folder, **examples, **limits)
    monkeypatch.setattr(Survey, "description_batches", lambda self: iter(()))
    monkeypatch.setattr(Survey, "described_files", set())
    pd.testing.assert_frame_equal(kept, search(audio=surveyed.folder, **examples, **limits), atol=2e-4)
    assert not ((kept["file"] == examples["example"]) & kept["start_s"].between(10, 13)).any()


def test_a_survey_is_searched_without_its_audio_into_a_folder_for_review(surveyed, tmp_path, cli):
    survey, hits = shutil.copytree(surveyed.folder, tmp_path / "moved" / "survey"), tmp_path / "hits"
    example = shutil.copy(surveyed.files["file"][2], tmp_path / "frog.wav")
    assert cli("search", example, survey, "-o", hits).status == 0
    table = pd.read_csv(hits / "hits.csv")
    assert len(table) == 20 and set(table["label"]) == {"frog"} and not table["file"].str.endswith("c.wav").any()
    assert pd.read_csv(hits / "labels.csv")[["file", "label"]].to_numpy().tolist() == [["../frog.wav", "frog"]]
    assert searched_survey(hits).folder == survey
    assert [cli("search", example, survey, "-o", hits, *force).status for force in ([], ["--force"])] == [2, 0]
    assert "own folder" in cli("search", example, survey, "-o", survey, "--force").err
    assert "by itself" in cli("search", example, example, survey).err
    assert "name of a class" in cli("search", example, survey, "--label", "noise").err


def test_recordings_that_are_neither_kept_nor_there_cost_only_their_own_hits(surveyed, tmp_path, cli, monkeypatch):
    survey = Survey(shutil.copytree(surveyed.folder, tmp_path / "moved" / "survey"))
    monkeypatch.setattr(Survey, "described_files", set(survey.files["file"][1:]))
    outcome = cli("search", surveyed.files["file"][2], survey.folder)
    assert outcome.status == 1 and "a.wav" in outcome.err and "b.wav" in outcome.out


def night(calls_s, seed, loudness=0.02):
    """Low hoots of 0.3 s, under a cricket that chirps ten times as loud all the while."""
    rng, time_s = np.random.default_rng(seed), np.arange(12 * RATE) / RATE
    chirps = np.sin(2 * np.pi * 4200 * time_s) * np.sin(2 * np.pi * 2.5 * time_s + rng.uniform(0, 6)).clip(0) ** 2
    hoots = sum(np.sin(np.pi * ((time_s - at) / 0.3).clip(0, 1)) for at in calls_s) * np.sin(2 * np.pi * 600 * time_s)
    return 0.2 * chirps + loudness * hoots + rng.normal(0, 0.002, len(time_s))


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nights")
    return put(folder / "a.wav", night([2, 9], 0), RATE), put(folder / "b.wav", night([1, 5, 10], 1), RATE)


def are_hoots(hits):
    return sorted(hits["start_s"].round()) == [1, 5, 10] and (hits["high_hz"] < 1500).all()


@pytest.mark.parametrize("part", [{"start_s": 1.8, "end_s": 2.6}, {}])
def test_a_steady_insect_is_searched_for_only_if_its_band_is_given(nights, part, caplog):
    with caplog.at_level("INFO"):
        hits = search(*nights, top=3, **part)
    (box,) = hits.attrs["examples"]
    assert are_hoots(hits) and box["low_hz"] < 600 < box["high_hz"] < 1500
    assert f"{box['low_hz']:.0f} to {box['high_hz']:.0f} Hz of a.wav" in caplog.text
    assert (search(*nights, top=3, low_hz=3000, **part)["low_hz"] > 2000).all()


def test_a_box_is_used_where_the_detector_finds_nothing(nights, monkeypatch):
    extractor = description_digest(None, is_timed=True)
    monkeypatch.setattr(Extractor, "boxes", lambda self, clip: np.empty((0, 4)))
    example = read_example(extractor, Selection(nights[0], 2, 2.3, 450, 750), None)
    monkeypatch.undo()
    hoot, cricket = (read_example(extractor, Selection(nights[1], 4.8, 5.6, *band), None) for band in ([0, 999], [3e3]))
    assert example.box.tolist() == [2, 2.3, 450, 750]
    assert example.vector @ hoot.vector > 0.9 > example.vector @ cricket.vector


def test_rows_of_a_label_file_are_examples(nights, tmp_path, cli):
    example, other = shutil.copy(nights[0], tmp_path), nights[1]
    labels = tmp_path / "a.txt"
    labels.write_text("4\t5\tcricket\n\\\t3500\t5000\n2\t2.3\towl\n\\\t400\t800\n9.15\t9.15\towl\n")
    assert "2 classes (cricket, owl)" in cli("search", labels, other).err
    assert cli("search", labels, other, "--row", 2, "--top", 3, "-o", tmp_path / "hits").status == 0
    hits, known = (pd.read_csv(tmp_path / "hits" / name) for name in ("hits.csv", "labels.csv"))
    assert are_hoots(hits) and set(hits["label"]) == {"owl"}
    assert known["file"].tolist() == ["../a.wav"] and known["start_s"][0] >= 2 and known["high_hz"][0] < 1500
    assert are_hoots(search(read_labels(labels).iloc[1], other, top=3))
    both = search(labels, [example, other], label="owl", top=3)
    assert are_hoots(both) and len(both.attrs["examples"]) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"low_hz": 900, "high_hz": 400}, "low < high"),
        ({"low_hz": np.nan}, "low < high"),
        ({"row": 1}, "example is audio"),
        ({"start_s": 70, "end_s": 71}, "outside the recording"),
        ({"start_s": 2, "end_s": 3, "low_hz": 90_000}, "outside the recording"),
        ({"low_hz": 8000, "high_hz": 9000}, "give its start and end"),
    ],
)
def test_a_box_that_holds_nothing_is_a_clear_error(nights, options, message):
    with pytest.raises((AudioError, UsageError), match=message):
        search(*nights, **options)
