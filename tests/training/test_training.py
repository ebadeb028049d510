import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_birds import DURATION_S, RATE, STARTS_S, SYLLABLE_S, put, song, trained, write_birds

import dunnock
from dunnock.detect.tonal import TonalDetector
from dunnock.errors import AudioError, LabelError, UsageError
from dunnock.store.examples import gather_examples
from dunnock.training.recipes import get_recipe
from dunnock.training.run import prepare
from dunnock.training.syllables import DISTANT, REVIEWED

RECIPE = "svm-mfcc"


@pytest.fixture
def syllables(tmp_path):
    return write_birds(tmp_path / "birds")


@pytest.fixture
def model(tmp_path_factory):
    return trained(RECIPE, tmp_path_factory.getbasetemp())[0]


def manifest(table, tmp_path):
    relative = table.assign(file=[Path(file).relative_to(tmp_path) for file in table["file"]])
    relative.to_csv(tmp_path / "manifest.csv", index=False)
    return tmp_path / "manifest.csv"


def names(model):
    return [model.identify(song(bird), rate=RATE, threshold=0)["label"].item() for bird in ("low", "high")]


@pytest.mark.parametrize("form", ["folder", "timed manifest", "untimed manifest", "timed table", "songs", "several"])
def test_every_form_of_data_gives_the_same_syllables(syllables, tmp_path, form):
    recordings = syllables[["file", "label"]].drop_duplicates()
    data = {
        "folder": lambda: tmp_path / "birds",
        "timed manifest": lambda: manifest(syllables, tmp_path),
        "untimed manifest": lambda: str(manifest(recordings, tmp_path)),
        "timed table": lambda: syllables.set_axis([7] * len(syllables)),
        "songs": lambda: recordings.assign(start_s=0.1, end_s=1.9),
        "several": lambda: [manifest(syllables[:18], tmp_path), recordings[3:]],
    }[form]()
    model = dunnock.train(data, recipe=RECIPE)
    assert model.classes == ("high", "low")
    assert list(model.training["counts"].values()) == [{"syllables": 18, "recordings": 3, "groups": 3}] * 2
    assert names(model) == ["low", "high"]


def test_a_class_with_one_recording_trains_and_the_user_is_told(syllables, caplog):
    assert names(dunnock.train(syllables[:24], recipe=RECIPE)) == ["low", "high"]
    assert "Only a single recording or individual of high." in caplog.text


def test_an_event_may_end_10_ms_late_but_no_more(syllables, tmp_path):
    syllables.loc[5, "end_s"] = DURATION_S + 0.010
    assert dunnock.train(manifest(syllables, tmp_path), recipe=RECIPE).training["counts"]["low"]["syllables"] == 18
    syllables.loc[5, "end_s"] = DURATION_S + 0.011
    with pytest.raises(LabelError, match=r"manifest.csv line 7: .* 2.011 s, but .*0.wav lasts only 2.000 s"):
        dunnock.train(manifest(syllables, tmp_path), recipe=RECIPE)


def test_labels_outside_the_band_are_left_out_and_named(syllables, tmp_path, caplog):
    syllables.loc[[3, 4], ["low_hz", "high_hz"]] = 20, 90
    assert dunnock.train(manifest(syllables, tmp_path), recipe=RECIPE).training["counts"]["low"]["syllables"] == 16
    assert "2 labels lie outside" in caplog.text and "manifest.csv line 5" in caplog.text
    with pytest.raises(LabelError, match="36 labels lie outside"):
        dunnock.train(syllables.assign(low_hz=30_000, high_hz=40_000), recipe=RECIPE)


def test_negatives_are_learned_but_never_reported(syllables):
    model = dunnock.train(syllables.replace({"label": {"high": "Background"}}), recipe=RECIPE)
    assert model.classes == ("low",)
    found = model.analyze(np.r_[song("low"), song("high")], rate=RATE, keep_unknown=True)
    assert list(found["label"]) == ["low"] * 6 + ["unknown"] * 6


def test_data_that_cannot_teach_is_refused(syllables):
    with pytest.raises(LabelError, match="nothing to learn"):
        dunnock.train(syllables.assign(label="noise"), recipe=RECIPE)
    with pytest.raises(LabelError, match="two classes"):
        dunnock.train(syllables.assign(label="wren"), recipe=RECIPE)
    with pytest.raises(UsageError, match="no setting n_components"):
        dunnock.train(syllables, recipe=RECIPE, n_components=4)


def test_a_silent_class_is_named(syllables, tmp_path, caplog):
    put(tmp_path / "birds" / "mute swan" / "0.wav", np.zeros(RATE))
    with caplog.at_level(logging.WARNING):
        assert dunnock.train(tmp_path / "birds", recipe=RECIPE).classes == ("high", "low")
    assert "No usable syllable was found for mute swan" in caplog.text


def test_a_class_that_is_described_only_in_its_noisy_copy_trains(syllables, tmp_path):
    click = put(tmp_path / "click.wav", 0.5 * (np.arange(RATE) == RATE // 2))
    whine = put(tmp_path / "whine.wav", 0.3 * np.sin(np.arange(RATE)))
    label = pd.DataFrame({"file": [str(click)], "start_s": 0.45, "end_s": 0.55, "label": "click"})
    model = dunnock.train([syllables, label], recipe="gmm-tonal", noise=whine, snr_db=0, n_components=2)
    assert "click" in model.classes and "click" not in model.training["counts"]


def test_too_low_a_sample_rate_is_said_and_not_silently_scored(syllables, tmp_path):
    model = dunnock.train(tmp_path / "birds", recipe=RECIPE)
    (problem,) = model.analyze(song("low", rate=8000), rate=8000).attrs["problems"]
    assert problem.status == "partial" and problem.message.endswith("4000 Hz, too low to hear high")
    with pytest.raises(AudioError, match="too low for every class"):
        model.identify(np.zeros(4000), rate=4000)


def test_a_low_rate_is_said_even_if_the_labels_gave_no_frequencies(model, caplog):
    model.analyze(song("low", rate=8000), rate=8000)
    assert "holds sound only up to 4000 Hz" in caplog.text


def test_a_rate_that_holds_every_class_gets_no_remark(model):
    owls = replace(model, class_bands_hz=np.tile([400.0, 800.0], (len(model.classes), 1)))
    assert owls.check_rate(8000) == ("ok", "") != model.check_rate(8000)


def test_analyze_takes_thresholds_by_class_and_joins_songs(model):
    samples = np.r_[song("low"), song("high")]
    assert set(model.analyze(samples, rate=RATE, threshold={"low": 1})["label"]) == {"high"}
    songs = model.analyze(samples, rate=RATE, songs=True)
    expected = pd.DataFrame({"start_s": [0.2, 2.2], "end_s": [1.8, 3.8], "syllables": 6})
    pd.testing.assert_frame_equal(songs[expected.columns], expected, atol=0.01)
    for threshold in ({"wren": 0.5}, 50, np.nan):
        with pytest.raises(UsageError):
            model.analyze(samples, rate=RATE, threshold=threshold)


@pytest.mark.parametrize("recipe", ["species", "svm-mixture"])
def test_a_model_trained_on_the_users_boxes_names_the_detectors(recipe, tmp_path):
    model = dunnock.train(write_birds(tmp_path), recipe=recipe)
    for bird in ("low", "high"):
        assert model.analyze(song(bird), rate=RATE)["label"].tolist() == [bird] * 6


def test_random_state_is_refused_and_not_ignored(syllables):
    with pytest.raises(UsageError, match="give seed="):
        dunnock.train(syllables, recipe=RECIPE, random_state=7)


def test_each_label_is_heard_on_its_own_channel(tmp_path):
    rows = []
    for take in range(3):
        path = put(tmp_path / f"{take}.wav", np.column_stack([song("low", seed=take), song("high", seed=take)]))
        for channel, bird in enumerate(["low", "high"], 1):
            rows += [(str(path), start_s, start_s + SYLLABLE_S, bird, channel) for start_s in STARTS_S]
    duet = pd.DataFrame(rows, columns=["file", "start_s", "end_s", "label", "channel"])
    model = dunnock.train(duet, recipe=RECIPE, fully_annotated=True)
    assert names(model) == ["low", "high"]
    assert {name: count["syllables"] for name, count in model.training["counts"].items()} == {"high": 18, "low": 18}


def test_a_surveys_decisions_are_weighed_by_the_song_and_take_no_copies_from_the_examples(syllables):
    recipe, first_takes = get_recipe("species"), syllables["file"].str.endswith("0.wav")
    recordings, decided = syllables[first_takes].drop_duplicates("file")[["file", "label"]], syllables[~first_takes]
    alone, both = (
        prepare(recipe, gather_examples(data)).syllables.table
        for data in (recordings, [recordings, decided.assign(spot_check=True)])
    )
    reviewed = both[both["source"] == REVIEWED]
    assert set(reviewed["file"]) == set(decided["file"]) and reviewed["example"].nunique() == 4
    assert (both["copy"] == DISTANT).sum() == (alone["copy"] == DISTANT).sum() > 0


def test_a_tonal_detector_of_ones_own_also_makes_the_description(syllables):
    own = TonalDetector(threshold=0.2)
    model = dunnock.train(syllables, recipe=replace(get_recipe("gmm-tonal", n_components=2), detector=own))
    assert model.detector == model.description.detector == own
