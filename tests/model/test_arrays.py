"""Arrays in place of files, and embeddings and scores as arrays."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_birds import RATE, STARTS_S, SYLLABLE_S, put, song, trained

import dunnock
from dunnock.errors import AudioError, UsageError

BIRDS = ["low", "high", "low"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return trained("species", tmp_path_factory.getbasetemp())[0]


@pytest.fixture
def clips():
    return [song(bird, seed=seed) for seed, bird in enumerate(BIRDS)]


def as_files(clips, folder):
    return [put(folder / f"{number}.wav", clip, subtype="FLOAT") for number, clip in enumerate(clips)]


def test_a_list_of_arrays_gives_what_its_files_give(model, clips, tmp_path):
    files = as_files(clips, tmp_path)
    names = {str(file): f"array[{number}]" for number, file in enumerate(files)}
    for function in (model.identify, model.analyze, dunnock.segment, dunnock.measure):
        pd.testing.assert_frame_equal(function(clips, rate=RATE), function(files).replace({"file": names}))
    mixed = model.identify([clips[0], files[1]], rate=RATE)
    assert dict(zip(mixed["file"], mixed["label"], strict=True)) == {"array[0]": "low", str(files[1]): "high"}


def test_rows_of_clips_are_never_mixed_in_silence(model, clips, caplog):
    batch = np.array(clips)
    with pytest.raises(UsageError, match=r"shape \(3, 48000\) may be recordings or channels"):
        model.identify(batch, rate=RATE)
    assert model.identify(list(batch), rate=RATE)["label"].tolist() == BIRDS
    assert model.identify(batch, rate=RATE, channel=2)["label"].tolist() == ["high"]
    assert len(model.identify(batch.T, rate=RATE)) == 1 and not caplog.text.count("stereo")
    assert len(model.identify([batch[:2]] * 3, rate=RATE)) == 3
    assert caplog.text.count("taken for stereo channels") == 2 and "and in 2 more recording(s)" in caplog.text


def test_one_bad_array_costs_one_array(model, clips):
    table = model.identify([clips[0], np.full(RATE, np.nan), clips[1]], rate=RATE)
    assert table["file"].tolist() == ["array[0]", "array[2]"] and table.attrs["problems"][0].file == "array[1]"


def test_arrays_train_the_model_that_their_files_do_and_leave_nothing_behind(clips, tmp_path, monkeypatch):
    files = as_files(clips, tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    table = pd.DataFrame({"file": clips, "label": BIRDS})
    given = {"files": (files, BIRDS), "arrays": (clips, BIRDS), "table": (table, None)}
    for name, (data, label) in given.items():
        dunnock.train(data, label=label, rate=RATE, recipe="nn-mfcc").save(tmp_path / name)
    assert len({(tmp_path / name).read_bytes() for name in given}) == 1 and not list(scratch.iterdir())
    assert dunnock.load_model(tmp_path / "arrays").identify(clips, rate=RATE)["label"].tolist() == BIRDS


def test_the_rows_of_one_array_are_one_recording(clips):
    rows = [(clip, at, at + SYLLABLE_S, bird) for clip, bird in zip(clips, BIRDS, strict=True) for at in STARTS_S]
    model = dunnock.train(
        pd.DataFrame(rows, columns=["file", "start_s", "end_s", "label"]), rate=RATE, recipe="nn-mfcc"
    )
    assert model.training["counts"]["low"] == {"syllables": 12, "recordings": 2, "groups": 2}


def test_wrong_arrays_get_a_clear_error(clips, tmp_path):
    for options, cause in (
        ({"rate": RATE}, "arrays need labels"),
        ({"label": BIRDS}, "needs its sample rate"),
        ({"label": BIRDS[:2], "rate": RATE}, "each of the 3 recordings, got 2"),
    ):
        with pytest.raises(UsageError, match=cause):
            dunnock.train(clips, **options)
    with pytest.raises(UsageError, match="may be recordings or channels"):
        dunnock.train(np.array(clips), label=BIRDS, rate=RATE)
    with pytest.raises(AudioError, match=r"array\[1\]: it holds NaN"):
        dunnock.train([clips[0], clips[1] * np.nan], label="low", rate=RATE)
    with pytest.raises(UsageError, match="give paths there"):
        dunnock.measure(pd.DataFrame({"file": clips, "label": BIRDS}))


@pytest.mark.parametrize("recipe", ["species", "gmm-mfcc"])
def test_each_box_has_an_embedding_that_is_nearest_to_its_own_kind(recipe, clips, tmp_path_factory):
    boxes, values = trained(recipe, tmp_path_factory.getbasetemp())[0].embed(clips, rate=RATE)
    assert list(boxes) == ["file", "start_s", "end_s", "low_hz", "high_hz"] and values.dtype == np.float32
    np.testing.assert_allclose(boxes["start_s"], np.tile(STARTS_S, 3), atol=0.03)
    nearest = np.linalg.norm(values[12:, None] - values[:12], axis=2).argmin(axis=1)
    assert len(values) == 18 and (nearest < 6).all()


def test_scores_have_every_window_and_a_survey_keeps_the_embeddings(model, tmp_path):
    samples = np.random.default_rng(0).normal(0, 0.002, 64 * RATE).astype("f4")
    for bird, at in (("low", 3), ("high", 60)):
        samples[at * RATE : (at + 2) * RATE] = song(bird)
    scores = model.predict(samples, rate=RATE)
    assert scores.index.tolist() == [("array", at, min(at + 3, 64)) for at in range(0, 64, 3)]
    assert np.argwhere(scores[["low", "high"]].to_numpy() > 0.5).tolist() == [[1, 0], [20, 1]]
    assert scores.max().to_dict() == pytest.approx(
        model.analyze(samples, rate=RATE).groupby("label")["probability"].max().to_dict()
    )
    assert model.predict(samples[:0], rate=RATE).shape == (0, 2) and not len(model.embed(samples[:0], rate=RATE)[1])

    files = as_files([samples, song("high")], tmp_path / "audio")
    boxes, values = model.embed(files)
    survey = dunnock.analyze(model, files, tmp_path / "survey", workers=1)
    for file in files:
        Path(file).unlink()
    pd.testing.assert_frame_equal(survey.embeddings()[0], boxes)
    np.testing.assert_array_equal(survey.embeddings()[1], values)
    np.testing.assert_array_equal(survey.embeddings(files[1])[1], values[-6:])
    with pytest.raises(UsageError, match="keeps no embeddings"):
        survey.embeddings("elsewhere.wav")


def test_a_list_of_arrays_is_clustered_as_its_files_are_and_is_no_survey(model, clips, tmp_path):
    types = dunnock.cluster(clips, rate=RATE, types=2, keep_all=True, method="floor")
    assert types["label"].tolist() == ["type-01"] * 6 + ["type-02"] * 6 + ["type-01"] * 6
    with pytest.raises(UsageError, match="a survey needs files"):
        dunnock.analyze(model, clips, tmp_path)
