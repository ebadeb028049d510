import numpy as np
import pandas as pd
import pytest
import scipy.fft
import scipy.signal
import soxr
from librosa.filters import mel

from dunnock.audio.clip import Clip
from dunnock.describe.fagerlund import REPRESENTATIONS, FagerlundDescription
from dunnock.errors import UsageError

RATE = 44100
TIME_S = np.arange(RATE) / RATE
BOX = np.array([[0.2, 0.7, np.nan, np.nan]])


def features(samples, rate=RATE, box=BOX):
    description = FagerlundDescription()
    return pd.Series(description.describe(Clip(np.float32(samples), rate), box).values[0], description.names)


def warble(seed=0):
    random = np.random.default_rng(seed)
    phase = 2 * np.pi * random.uniform(1500, 3500) * TIME_S + 30 * np.sin(2 * np.pi * random.uniform(5, 25) * TIME_S)
    voice = sum(random.random() * np.sin(k * phase) for k in (1, 2, 3)) * (
        1.2 + np.sin(random.uniform(50, 300) * TIME_S)
    )
    return voice + 0.03 * random.standard_normal(RATE)


def test_every_spectral_feature_matches_a_plain_version():
    samples = warble()
    frames = np.array([samples[128 * k - 128 : 128 * k + 128] for k in range(69, 242)])
    power = (
        np.abs(np.fft.rfft((frames - frames.mean(1, keepdims=True)) * scipy.signal.get_window("hann", 256), 512)) ** 2
    )
    bands = power @ mel(sr=RATE, n_fft=512, n_mels=32, fmin=200, fmax=15000, htk=True, norm=None).T
    hz, power = np.fft.rfftfreq(512, 1 / RATE)[3:175], power[:, 3:175]
    shape = power / power.sum(1, keepdims=True)
    flux = np.abs(np.diff(shape, axis=0)).sum(1)
    trajectories = {
        "SC": shape @ hz,
        "BW": np.sqrt(shape @ hz**2 - (shape @ hz) ** 2),
        "SRF": hz[(shape.cumsum(1) >= 0.95).argmax(1)],
        "SF": np.r_[flux[0], flux],
        "SFM": 10 * np.log10(shape / shape.mean()).mean(1),
        "EN": 10 * np.log10(power.sum(1) / power.sum(1).max()),
    }
    got = features(samples)
    for name, values in trajectories.items():
        np.testing.assert_allclose(got[["m" + name, "v" + name]], [values.mean(), values.var()], rtol=1e-3)
    summed = power.sum(0).cumsum() / power.sum()
    np.testing.assert_allclose(got[["range1", "range2"]], hz[summed.searchsorted([0.05, 0.95])])
    values = np.c_[10 * np.log10(bands.sum(1) / bands.sum(1).max()), scipy.fft.dct(np.log(bands))[:, 1:13] / 2]
    for prefix in "", "delta_", "delta2_":
        terms = [prefix + term for term in ["energy", *(f"mfcc{i}" for i in range(1, 13))]]
        np.testing.assert_allclose(got[[f"{term}_mean" for term in terms]], values.mean(0), atol=2e-3)
        np.testing.assert_allclose(got[[f"{term}_sd" for term in terms]], values.std(0), atol=2e-3)
        values = scipy.signal.savgol_filter(values, 5, 1, deriv=1, axis=0, mode="nearest")


def test_a_trembling_tone_has_its_known_parameters():
    got = features((1 + 0.5 * np.sin(2 * np.pi * 30 * TIME_S)) * np.sin(2 * np.pi * 4000 * TIME_S))
    np.testing.assert_allclose(got[["mSC", "mZCR", "T", "MSf"]], [4000, 8000, 0.5, 30], rtol=0.012)
    assert 0.47 < got["MSm"] <= 0.5  # 30 Hz falls between two of the frequencies tried.


@pytest.mark.parametrize(("gain", "offset"), [(1e-6, 0), (32768, 0), (0.1, 0.5)])
def test_gain_and_offset_change_nothing(gain, offset):
    box = np.array([[0.0, 1.0, np.nan, np.nan]])
    np.testing.assert_allclose(features(gain * warble() + offset, box=box), features(warble(), box=box), 1e-3, 1e-3)


@pytest.mark.parametrize("rate", [32000, 48000, 192000])
def test_the_sample_rate_matters_far_less_than_the_sound(rate):
    sounds = [warble(seed) for seed in range(8)]
    original = pd.DataFrame([features(sound) for sound in sounds])
    resampled = pd.DataFrame([features(soxr.resample(sound, RATE, rate), rate) for sound in sounds])
    shifts = ((resampled - original).abs().mean() / original.std()).drop("T")
    assert shifts.median() < 0.05 and shifts.max() < 0.15, shifts.nlargest(3)


def test_a_chunk_gives_what_the_whole_recording_does():
    samples = np.float32(warble())
    part = FagerlundDescription().describe(Clip(samples[7001:40000], RATE, 7001), BOX).values[0]
    np.testing.assert_allclose(part, features(samples), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("representation", REPRESENTATIONS)
@pytest.mark.parametrize("samples", [np.zeros(0), np.ones(3), np.zeros(8000), 1e-19 * warble(), warble()])
def test_any_box_gets_a_finite_row(representation, samples):
    description, clip = FagerlundDescription(representation), Clip(np.float32(samples), 8000)
    boxes = np.array([[0, 0, 0, 0], [0.1, 0.1001, 0, 0], [-5, 1e6, 0, 0], [50, 51, 0, 0]])
    values, owner, *_ = description.describe(clip, boxes)
    assert values.shape == (4, len(set(description.names))) and values.dtype == np.float32
    assert np.isfinite(values).all() and owner.tolist() == [0, 1, 2, 3]
    assert description.describe(clip, boxes[:0]).values.shape == (0, values.shape[1])


def test_settings():
    assert [len(FagerlundDescription(name).names) for name in REPRESENTATIONS] == [19, 26, 52, 78, 97]
    assert [FagerlundDescription().for_rate(rate).band_hz[1] for rate in (16000, 32000, 48000)] == [7500, 15000, 15000]
    with pytest.raises(UsageError, match="mixture"):
        FagerlundDescription("wavelets")
