"""BirdNET 2.4 itself, against its whole network under LiteRT."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_birds import RATE as MADE_RATE
from made_birds import put, song

import dunnock
from dunnock.audio.clip import Clip
from dunnock.backbones import birdnet_v2
from dunnock.describe.backbone.embedding import EmbeddingDescription
from dunnock.describe.backbone.separation import mask_voices
from dunnock.dsp.denoise import denoised
from dunnock.errors import UsageError

RATE = 48000


def whole_network(weights, samples):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        str(weights), num_threads=1, experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, samples[None])
    interpreter.invoke()
    return interpreter.get_tensor(545)[0], interpreter.get_tensor(546)[0]


def test_embeddings_and_scores_are_birdnets_own(weights):
    samples = np.resize(song("high", rate=RATE), 3 * RATE)
    embedding, logits = whole_network(weights, samples)
    box = np.array([[1.4, 1.5, 5500, 6500]])
    assert EmbeddingDescription().describe(Clip(samples, RATE), box).values[0] == pytest.approx(
        embedding / np.linalg.norm(embedding), abs=1e-4
    )
    model = dunnock.load_model("birdnet")
    assert len(model.classes) == 6522 and "non-commercial" in model.training["notice"]
    rows = model.analyze(samples, rate=RATE, threshold=0, quick=True).groupby("label")["probability"].max()
    theirs = logits[[model.classes.index(label) for label in rows.index]]
    assert np.log(rows / (1 - rows)).to_numpy() == pytest.approx(theirs, abs=0.2)  # Rounding to bytes costs this.
    assert model.classes[logits.argmax()] in rows.index


def test_the_range_model_knows_where_and_when(weights):
    model = dunnock.load_model("birdnet")
    may, january = (set(model.limited(lat=52.2, lon=0.1, week=week).possible_classes) for week in (19, 2))
    assert "Prunella modularis_Dunnock" in may & january
    assert "Apus apus_Common Swift" in may - january
    assert "Cardinalis cardinalis_Northern Cardinal" not in may


def test_another_file_is_not_taken_for_the_weights(weights, tmp_path):
    (tmp_path / "other.tflite").write_bytes(b"not a network")
    for other in (tmp_path / "other.tflite", *weights.parent.glob("*MData*")):
        with pytest.raises(UsageError, match=r"not BirdNET 2\.4"):
            birdnet_v2._Network(other)


def test_the_second_look_is_the_network_on_quietened_sound_and_a_stream_agrees(weights):
    samples = np.resize(song("high", rate=RATE), 3 * RATE)
    looks = [whole_network(weights, each - each.mean())[1] for each in (samples, denoised(samples, RATE))]
    model = dunnock.load_model("birdnet")
    rows = model.analyze(samples, rate=RATE, threshold=0).groupby("label")["probability"].max()
    expected = np.average(looks, axis=0, weights=[0.4, 0.6])[[model.classes.index(label) for label in rows.index]]
    assert np.log(rows / (1 - rows)).to_numpy() == pytest.approx(expected, abs=0.2)

    longer = np.random.default_rng(0).normal(0, 0.01, 14 * RATE).astype("f4") * np.linspace(
        0.1, 2, 14 * RATE, dtype="f4"
    )
    longer += np.resize(samples, len(longer))
    streamed = pd.concat(
        dunnock.Stream(model, RATE, threshold=0.01).follow(np.array_split(longer, 9)), ignore_index=True
    )
    whole = model.analyze(longer, rate=RATE, threshold=0.01).drop(columns="file")
    pd.testing.assert_frame_equal(streamed, whole, atol=0.02, rtol=0.01)


def test_a_run_states_the_licence_and_the_likely_species_are_listed(weights, cli, tmp_path):
    said = cli("identify", "birdnet", put(tmp_path / "a.wav", song("high")), "--quick").err
    assert said.count("non-commercial") == 1
    likely = pd.read_csv(io.StringIO(cli("info", "birdnet", "--lat", 52.2, "--lon", 0.1, "--week", 19).out))
    assert {"Dunnock", "Common Swift"} < set(likely["common_name"]) and likely["occurrence"].min() >= 0.03


def test_a_model_of_release_0_1_keeps_its_answers(weights):
    stored = Path(__file__).parents[1] / "stored" / "v1-birdnet.dunnock"
    found = dunnock.load_model(stored).analyze(np.r_[song("low"), song("high")], rate=MADE_RATE, threshold=0)
    expected = pd.read_csv(stored.with_suffix(".csv"))
    assert found["label"].tolist() == expected["label"].tolist()
    np.testing.assert_allclose(found["probability"], expected["probability"], atol=0.02)


def test_a_rough_run_is_near_the_whole_network(weights):
    samples = np.resize(song("high", rate=RATE), 3 * RATE)
    logits = whole_network(weights, samples)[1]
    network, likeliest = birdnet_v2.BirdnetV2(), np.argsort(logits)[-20:]
    rough = network.run_roughly(network.spectrogram(samples).levels)
    assert network.logits(rough[None], likeliest)[0] == pytest.approx(logits[likeliest], abs=0.6)


@pytest.mark.parametrize("duration_s", [3, 1.5])
def test_each_voice_keeps_its_own_tone_and_the_noise(weights, duration_s):
    time_s = np.arange(3 * RATE) / RATE
    noise = np.random.default_rng(0).normal(0, 0.003, len(time_s))
    boxes = np.array([[0.2, 0.4, 1900, 2100], [1.0, 1.2, 5900, 6100]])
    tones = [np.sin(np.pi * (low + high) * time_s) * ((time_s > a) & (time_s < b)) for a, b, low, high in boxes]
    window = ((noise + 0.3 * sum(tones)) * (time_s < duration_s)).astype("f4")
    spectrogram = birdnet_v2.BirdnetV2().spectrogram(window)
    times_s, hz = spectrogram.times_s[1], spectrogram.hz[1]

    for box, levels in zip(boxes, mask_voices(window, spectrogram, boxes, np.arange(2)), strict=True):
        frames, bands = np.nonzero(levels[1] > levels[1].max() * 0.7)
        assert [times_s[frames].min(), times_s[frames].max()] == pytest.approx(box[:2], abs=0.03)
        assert hz[bands] == pytest.approx(box[2:].mean(), rel=0.05)
        is_noise = (times_s > 0.65) & (times_s < 0.9)
        assert levels[1, is_noise].mean() == pytest.approx(spectrogram.levels[1, is_noise].mean(), rel=0.1)


def test_only_models_before_format_4_separate_voices_as_samples(weights):
    stored = dunnock.load_model(Path(__file__).parents[1] / "stored" / "v3-stand-in.dunnock", trial=False)
    assert not stored.description.masks_spectrogram
    assert dunnock.load_model("birdnet").description.masks_spectrogram
