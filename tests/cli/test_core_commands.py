import io
import json

import numpy as np
import pandas as pd
import pytest
from made_birds import PITCH_HZ, RATE, STARTS_S, SYLLABLE_S, put, song, trained, write_birds

import dunnock


@pytest.fixture
def model(tmp_path_factory):
    return trained("svm-mfcc", tmp_path_factory.getbasetemp())[1]


@pytest.fixture
def audio(tmp_path):
    return put(tmp_path / "garden.wav", song("low"))


def table(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))


@pytest.mark.parametrize("method", ["energy", "tonal"])
def test_segment_boxes_each_whistle(cli, audio, method):
    boxes = table(cli("segment", audio, "--method", method))
    assert list(boxes.columns) == ["file", "start_s", "end_s", "low_hz", "high_hz"]
    np.testing.assert_allclose(boxes[["start_s", "end_s"]], np.c_[STARTS_S, STARTS_S + SYLLABLE_S], atol=0.015)
    assert ((boxes["low_hz"] + boxes["high_hz"]) / 2 / PITCH_HZ["low"]).between(0.9, 1.15).all()


def test_segment_takes_the_tonal_threshold(cli, audio):
    assert len(table(cli("segment", audio, "--method", "tonal", "--threshold", 0.24))) == 6
    assert table(cli("segment", audio, "--method", "tonal", "--threshold", 0.001)).empty
    for wrong in (["energy", 0.2], ["tonal", 7], ["tonal", 0.2, "--false-acceptance", 0.01]):
        outcome = cli("segment", audio, "--method", wrong[0], "--threshold", *wrong[1:])
        assert outcome.status == 2 and "threshold" in outcome.err


def test_an_output_is_replaced_only_with_force(cli, audio, tmp_path):
    output = tmp_path / "notes.csv"
    output.write_text("mine")
    assert cli("segment", audio, "--method", "energy", "-o", output).status == 2
    assert cli("train", tmp_path, "-o", output).status == 2
    assert output.read_text() == "mine"
    assert cli("segment", audio, "--method", "energy", "-o", output, "--force").status == 0
    assert list(pd.read_csv(output)["file"]) == ["garden.wav"] * 6


def test_identify_lists_the_best_first(cli, model, audio):
    assert list(table(cli("identify", model, audio))["label"]) == ["low"]
    ranked = table(cli("identify", model, audio, "--top", 5))
    assert list(ranked.columns) == ["file", "label", "probability", "below_threshold"]
    assert list(ranked["label"]) == ["low", "high"]
    assert ranked["probability"].is_monotonic_decreasing and ranked["probability"].sum() <= 1


def test_identify_at_threshold_0_names_any_sound_but_not_silence(cli, model, audio, tmp_path):
    assert list(table(cli("identify", model, audio, "--threshold", 1, "--top", 2))["label"]) == [
        "unknown",
        "low",
        "high",
    ]
    knock = put(tmp_path / "knock.wav", np.pad(np.random.default_rng(0).normal(0, 0.2, 2000), RATE))
    silence = put(tmp_path / "silence.wav", np.zeros(RATE))
    named = table(cli("identify", model, knock, silence, "--threshold", 0))
    assert named["label"][0] in PITCH_HZ
    assert named.loc[1, ["label", "probability"]].tolist() == ["unknown", 0]


def test_info(cli, model):
    text, classes = cli("info", model).out.split("\n\n")
    assert "svm-mfcc" in text and "energy-detector" in text
    assert pd.read_csv(io.StringIO(classes)).iloc[:, :3].to_numpy().tolist() == [["high", 18, 3], ["low", 18, 3]]
    settings = json.loads(cli("info", model, "--json").out)
    assert (settings["classes"], settings["detector"]["merge_s"]) == (["high", "low"], 0.015)


def test_swapped_model_and_audio_are_named(cli, model, audio):
    outcome = cli("identify", audio, model)
    assert outcome.status == 1 and "garden.wav: not a Dunnock model" in outcome.err


@pytest.mark.parametrize("levels", ["--snr 10 0 -10", "--snr 10 --snr 0 -10", "--snr=10 0 -10", "--snr 1e1 0. -10.0"])
def test_a_list_option_takes_several_values_and_leaves_the_data(cli, tmp_path, monkeypatch, levels):
    monkeypatch.chdir(tmp_path)
    write_birds(tmp_path / "2024", takes=2)
    outcome = cli("train", "--recipe", "nn-mfcc", *levels.split(), "2024", "-o", "birds")
    assert outcome.status == 0, outcome.err
    assert dunnock.load_model("birds").training["noise_snr_db"] == [10, 0, -10]


def test_a_folder_named_like_a_recipe_does_not_end_the_list(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_birds(tmp_path / "birds", takes=2)
    (tmp_path / "nn-mfcc").mkdir()
    outcome = cli("evaluate", "birds", "--recipe", "svm-mfcc", "nn-mfcc", "--no-background")
    assert outcome.status == 0 and "nn-mfcc" in outcome.out and "svm-mfcc" in outcome.out


def test_train_takes_one_recipe_and_a_seed_that_fits(cli, tmp_path):
    write_birds(tmp_path / "birds", takes=1)
    for wrong, named in [(["--recipe", "svm-mfcc", "nn-mfcc"], "nn-mfcc"), (["--seed", 2**32], "--seed")]:
        outcome = cli("train", tmp_path / "birds", *wrong, "-o", tmp_path / "model")
        assert outcome.status == 2 and named in outcome.err


def test_a_label_past_the_cut_of_a_wav_is_refused_with_the_cause(cli, tmp_path):
    write_birds(tmp_path).to_csv(tmp_path / "labels.csv", index=False)
    cut = tmp_path / "low" / "0.wav"
    cut.write_bytes(cut.read_bytes()[: -2 * RATE])
    outcome = cli("train", tmp_path, "--recipe", "svm-mfcc", "-o", tmp_path / "model")
    assert outcome.status == 1
    assert "labels.csv line 5" in outcome.err and "this copy is incomplete" in outcome.err


def test_train_goes_on_past_a_bad_file_and_exits_with_1(cli, tmp_path):
    write_birds(tmp_path / "birds")
    (tmp_path / "birds" / "low" / "broken.wav").touch()
    outcome = cli("train", tmp_path / "birds", "--recipe", "nn-mfcc", "-o", tmp_path / "model")
    assert outcome.status == 1 and "broken.wav: the file is empty" in outcome.err
    assert dunnock.load_model(tmp_path / "model").classes == ("high", "low")
