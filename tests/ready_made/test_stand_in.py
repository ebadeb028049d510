from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_birds import STARTS_S, put, song

import dunnock
from dunnock.audio.clip import Clip
from dunnock.errors import UsageError
from dunnock.model.predictions import DescribedChunk
from dunnock.model.species_filter import week_of
from dunnock.training.backbone import matching_outputs
from dunnock.training.extraction import invented
from dunnock.training.recipes import get_recipe

RATE = 32000
LOW, HIGH, CRICKET = "Avis gravis_Low Whistler", "Avis acuta_High Whistler", "Insectum perenne_Steady Cricket"


def window(*birds, seed=0):
    samples = np.random.default_rng(seed).normal(0, 0.002, 3 * RATE).astype("f4")
    for number, bird in enumerate(birds):
        sung = song(bird, rate=RATE, seed=seed)
        samples[round(0.15 * RATE) * number :][: len(sung)] += sung
    return samples


def cricket(seconds):
    time = np.arange(seconds * RATE) / RATE
    return (0.05 * np.sin(2 * np.pi * 13000 * time) + np.random.default_rng(0).normal(0, 0.002, len(time))).astype("f4")


@pytest.fixture
def model(stand_in):
    return dunnock.load_model("birdnet-3")


def test_two_species_in_one_window_each_get_their_own_boxes(model):
    rows = model.analyze(window("low", "high"), rate=RATE)
    for label, delay_s, pitch_hz, logit in ((LOW, 0, 2500, 3), (HIGH, 0.15, 6000, 2)):
        own = rows[rows["label"] == label]
        assert own["start_s"].to_numpy() == pytest.approx(STARTS_S + delay_s, abs=0.03)
        assert (abs((own["low_hz"] + own["high_hz"]) / 2 / pitch_hz - 1) < 0.15).all()
        assert own["probability"].max() == pytest.approx(1 / (1 + np.exp(-logit)), abs=0.01)
    assert list(model.identify(window("low", "high"), rate=RATE)["label"]) == [LOW, HIGH]
    assert list(model.identify(window("low", "high"), rate=RATE, top=1)["label"]) == [LOW]


def test_a_confident_window_with_no_box_gets_a_row_and_a_quiet_one_none(model):
    rows = model.analyze(cricket(7), rate=RATE)
    assert rows[["start_s", "end_s", "label"]].to_numpy().tolist() == [
        [0, 3, CRICKET],
        [3, 6, CRICKET],
        [6, 7, CRICKET],
    ]
    assert rows["low_hz"].isna().all()
    for quiet in (window(), np.zeros(4 * RATE, "f4"), np.zeros(0, "f4")):
        assert model.analyze(quiet, rate=RATE, keep_unknown=True).empty
        assert list(model.identify(quiet, rate=RATE)["label"]) == ["unknown"]


def test_a_species_that_was_not_boxed_does_not_take_another_sounds_boxes(model):
    # Only the high bird's boxes are given, as if the detector had missed the low one.
    clip = Clip(window("low", "high"), RATE)
    boxes = model.detector.detect(clip)
    boxes, described = model.description.describe_with_windows(clip, boxes[boxes[:, 2] > 4000])
    only_low = model.limited(species=[LOW])
    guesses = only_low.guess_heard(DescribedChunk(boxes, described, np.ones(len(boxes), bool)))
    rows = only_low.prediction_table([guesses], only_low.class_thresholds(None))
    assert rows[["start_s", "end_s", "label"]].to_numpy().tolist() == [[0, 3, LOW]]


def test_a_stream_and_a_saved_copy_give_the_rows_of_the_whole(model, tmp_path):
    samples = np.concatenate([window(*birds) for birds in (["low"], [], ["high", "low"], ["high"])] * 6)[RATE:]
    whole = model.analyze(samples, rate=RATE).drop(columns="file")
    model.save(tmp_path / "copy")
    stream = dunnock.Stream(dunnock.load_model(tmp_path / "copy"), RATE)
    streamed = pd.concat(stream.follow(np.array_split(samples, 31)), ignore_index=True)
    assert whole["start_s"].max() > 60
    pd.testing.assert_frame_equal(streamed, whole, atol=0.02, rtol=0.01)


def test_what_is_heard_is_a_byte_a_value(model):
    values = model.hear(Clip(window("low", "high"), RATE)).described.values
    assert np.array_equal(np.rint(values / model.steps).astype(np.int8) * model.steps, values)


@pytest.mark.parametrize(
    ("place", "possible"),
    [
        ({}, (LOW, HIGH, CRICKET)),
        ({"lat": 50, "lon": 0}, (LOW, HIGH, CRICKET)),
        ({"lat": -50, "lon": 0}, (HIGH, CRICKET)),
        ({"lat": 50, "lon": 0, "week": 2}, (LOW, CRICKET)),
        ({"lat": -50, "lon": 0, "species": ["low-whistler"]}, (LOW,)),
        ({"species": ["AVIS\u00a0ACUTA", "Avis gravis_Tiefer Pfeifer"]}, (LOW, HIGH)),
    ],
)
def test_a_place_or_list_limits_the_species(model, place, possible):
    assert model.limited(**place).possible_classes == possible
    assert set(model.analyze(window("low", "high"), rate=RATE, **place)["label"]) == set(possible) - {CRICKET}


def test_the_week_comes_from_each_recording_unless_it_is_given(model, tmp_path, cli):
    for name in ("20250105_060000", "20250605_060000"):
        put(tmp_path / "card" / f"{name}.wav", window("high"), RATE)
    assert list(model.identify(tmp_path / "card", lat=50, lon=0)["label"]) == ["unknown", HIGH]
    assert cli("identify", "birdnet-3", tmp_path / "card", "--lat", 50, "--lon", 0, "--week", 20).out.count(HIGH) == 2
    assert "--lat and --lon" in cli("identify", "birdnet-3", tmp_path / "card").err
    assert [week_of(date(2025, *day)) for day in ((1, 1), (1, 7), (1, 8), (2, 22), (12, 31))] == [1, 1, 2, 8, 48]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_species_list_is_read_as_people_save_it(model, tmp_path, caplog, encoding):
    (tmp_path / "list.txt").write_bytes('"Low Whistler",\r\n\r\n  avis acuta \r\nMésange bleue'.encode(encoding))
    assert model.limited(species=tmp_path / "list.txt").possible_classes == (LOW, HIGH)
    assert "Mésange bleue" in caplog.text


@pytest.mark.parametrize(
    ("place", "said"),
    [
        ({"lat": 50}, "both"),
        ({"lat": 95, "lon": 0}, "latitude"),
        ({"lat": float("nan"), "lon": 0}, "latitude"),
        ({"week": 52}, "1 to 48"),
        ({"species": ["Avis gravis", "Avis acutta"]}, HIGH),
        ({"species": []}, "no name"),
    ],
)
def test_wrong_limits_are_refused(model, place, said):
    with pytest.raises(UsageError, match=said):
        model.identify(window(), rate=RATE, **place)


def test_classes_are_matched_by_any_name_but_call_types_are_not():
    labels = (LOW, HIGH, CRICKET)
    assert list(matching_outputs(("avis_acuta", "Frog", "Low Whistler"), labels)) == [1, -1, 0]
    assert list(matching_outputs(("Avis acuta_Call", "Avis acuta_Song", "Avis gravis song"), labels)) == [-1, -1, -1]


def taught(tmp_path, monkeypatch, labels, **changes):
    monkeypatch.setattr(invented, "FRESH_SCENES", 8)
    rows = [
        (str(put(tmp_path / f"{bird}{take}.wav", window(bird, seed=take), RATE)), start_s, start_s + 0.1, label)
        for bird, label in labels.items()
        for take in (1, 2)
        for start_s in STARTS_S
    ]
    recipe = replace(get_recipe("birdnet-3"), distant_copies=0, **changes)
    dunnock.train(pd.DataFrame(rows, columns=["file", "start_s", "end_s", "label"]), recipe=recipe).save(tmp_path / "m")
    return dunnock.load_model(tmp_path / "m")


def test_a_trained_model_has_only_its_classes_and_names_one_that_birdnet_lacks(stand_in, tmp_path, monkeypatch):
    model = taught(tmp_path, monkeypatch, {"low": "Avis gravis", "high": "frog"})
    assert model.classes == ("Avis gravis", "frog") and "Apache 2.0" in model.training["notice"]
    for bird, label in (("low", "Avis gravis"), ("high", "frog")):
        assert model.identify(window(bird), rate=RATE, threshold=0)["label"].item() == label
    rows = model.analyze(window("low"), rate=RATE)
    assert set(rows["label"]) == {"Avis gravis"} and rows["probability"].min() > 0.99  # BirdNET alone gives 0.95.
    with pytest.raises(UsageError, match="ready-made"):
        model.limited(lat=50, lon=0)


@pytest.mark.parametrize("labels", [{"high": "noise"}, {"high": "noise", "low": LOW}])
def test_rejections_silence_a_species_and_the_unreviewed_stay_as_they_were(model, tmp_path, monkeypatch, labels):
    learned = taught(tmp_path, monkeypatch, labels, keeps_species=True)
    assert sorted(learned.classes) == sorted(model.classes)
    assert learned.analyze(window("high"), rate=RATE).empty
    assert set(learned.analyze(window("low"), rate=RATE)["label"]) == {LOW}
    pd.testing.assert_frame_equal(learned.analyze(cricket(3), rate=RATE), model.analyze(cricket(3), rate=RATE))


def test_a_stored_model_that_learned_from_a_review_keeps_its_answers(stand_in):
    model = dunnock.load_model(Path(__file__).parents[1] / "stored" / "v3-stand-in.dunnock")
    rows = model.analyze(np.r_[window("low"), window("high"), cricket(3)], rate=RATE)
    assert list(rows["label"]) == [LOW] * 6 + [CRICKET]
    assert list(rows["probability"]) == pytest.approx([1] * 6 + [0.88], abs=0.01)
