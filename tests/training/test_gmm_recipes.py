import numpy as np
import pytest
from scipy.io import wavfile

from dunnock.model.loading import load_model
from dunnock.training.run import train

RATE = 44_100
VOICES = {"low": (2800, 2500), "high": (7600, -4000)}


def sing(voice, starts_s, rng):
    hz, slope = VOICES[voice]
    samples, t = 0.002 * rng.standard_normal(2 * RATE), np.arange(RATE // 5) / RATE
    for start in (np.array(starts_s) * RATE).astype(int):
        phase = 2 * np.pi * rng.uniform(0.97, 1.03) * (hz + slope * t / 2) * t
        samples[start : start + len(t)] += 0.2 * np.sin(phase) * np.hanning(len(t)) ** 0.3
    return samples.astype(np.float32)


@pytest.fixture(scope="module")
def birds(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("birds"), np.random.default_rng(0)
    for voice in VOICES:
        (folder / voice).mkdir()
        for take in range(4):
            wavfile.write(folder / voice / f"{take}.wav", RATE, sing(voice, [0.1, 0.6, 1.1, 1.6], rng))
    return folder


@pytest.mark.parametrize("recipe", ["gmm-tonal", "gmm-mfcc"])
def test_a_saved_model_names_birds_and_not_noise(birds, recipe, tmp_path):
    train(birds, recipe=recipe).save(tmp_path / "model")
    model, rng = load_model(tmp_path / "model"), np.random.default_rng(1)
    for voice in VOICES:
        assert model.identify(sing(voice, [0.4], rng), rate=RATE)["label"].item() == voice
    assert model.identify(sing("low", [], rng), rate=RATE, threshold=0)["label"].item() == "unknown"


def test_two_birds_at_once_get_a_box_and_a_name_each(birds):
    rng = np.random.default_rng(1)
    duet = sing("low", [0.5], rng) + 0.3 * sing("high", [0.52], rng)
    assert list(train(birds, recipe="gmm-tonal").analyze(duet, rate=RATE)["label"]) == ["low", "high"]
