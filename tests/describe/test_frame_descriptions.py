import numpy as np
import pytest

from dunnock.audio.clip import Clip
from dunnock.describe.frame_mfcc import FrameMfccDescription
from dunnock.describe.tonal import TonalDescription
from dunnock.detect.energy import EnergyDetector
from dunnock.detect.tonal import TonalDetector
from dunnock.errors import UsageError

RATE = 44_100
HOP_S = 32 / RATE
WHOLE = np.array([[0.05, 0.45, np.nan, np.nan]])


def chirp(hz, hz_per_s=0.0, decay_per_s=0.0, rate=RATE):
    t = np.arange(rate // 2) / rate
    return (np.exp(-decay_per_s * t) * np.sin(2 * np.pi * (hz + hz_per_s * t / 2) * t)).astype(np.float32)


@pytest.mark.parametrize("rate", [22_050, 44_100, 96_000])
def test_tonal_values_of_a_fading_chirp(rate):
    values, owner, *_ = TonalDescription().describe(Clip(chirp(3000, 8000, 6, rate), rate), WHOLE)
    assert len(owner) == pytest.approx(0.4 / HOP_S, rel=0.01)
    t = np.linspace(0.05, 0.45, len(owner))
    np.testing.assert_allclose(values[:, 0], 3 + 8 * t, atol=0.03)
    np.testing.assert_allclose(values[:, 1], -6 * (t - 0.05), atol=0.06)
    np.testing.assert_allclose(values[:, 2:].mean(axis=0), [8 * HOP_S, -6 * HOP_S], rtol=0.05)


def test_each_box_hears_its_own_band():
    boxes = np.array([[0.1, 0.4, 2500, 3500], [0.1, 0.4, 6500, 7500], [0.1, 0.4, np.nan, np.nan]])
    values, owner, *_ = TonalDescription().describe(Clip(0.3 * chirp(3000) + chirp(7000), RATE), boxes)
    for box, khz in enumerate([3, 7, 7]):
        assert np.median(values[owner == box, 0]) == pytest.approx(khz, abs=0.03)


@pytest.mark.parametrize(("description", "width"), [(TonalDescription(), 4), (FrameMfccDescription(), 40)])
class TestEither:
    def test_gain_and_offset_make_no_difference(self, description, width):
        samples = chirp(3000, 4000) + 0.05 * np.random.default_rng(0).standard_normal(RATE // 2, np.float32)
        expected = description.describe(Clip(samples, RATE), WHOLE).values
        assert expected.shape[1] == width
        np.testing.assert_allclose(
            description.describe(Clip(samples * 0.001 + 0.002, RATE), WHOLE).values, expected, atol=0.01
        )

    @pytest.mark.parametrize("length", [0, 10, RATE])
    def test_silence_has_no_rows(self, description, width, length):
        for boxes in (WHOLE, WHOLE[:0]):
            values, owner, *_ = description.describe(Clip(np.zeros(length, np.float32), RATE), boxes)
            assert (values.shape, values.dtype, len(owner)) == ((0, width), np.float32, 0)


def test_mfccs_follow_the_definition():
    librosa = pytest.importorskip("librosa")
    samples = np.random.default_rng(0).standard_normal(RATE // 2, np.float32) + 5 * chirp(4000)
    values = FrameMfccDescription().describe(Clip(samples, RATE), np.array([[1280 / RATE, 0.1, np.nan, np.nan]])).values
    frame = samples[1280 - 128 : 1280 + 128]
    power = np.abs(np.fft.rfft((frame - frame.mean()) * np.hamming(256))) ** 2
    levels = np.log(librosa.filters.mel(sr=RATE, n_fft=256, n_mels=30, htk=True, norm=None) @ power)
    expected = [levels @ np.cos(i * (np.arange(1, 31) - 0.5) * np.pi / 30) for i in range(1, 21)]
    np.testing.assert_allclose(values[0, :20], expected, atol=0.01)
    np.testing.assert_allclose(values[5, 20:], np.polyfit(np.arange(5), values[3:8, :20], 1)[0], atol=1e-3)


def test_the_tonal_description_takes_the_recipes_detector():
    own, hum = TonalDetector(frame=128), Clip(chirp(750), RATE)  # Too low for frames of 64 samples.
    boxes = own.detect(hum)
    assert len(boxes) == 1 and not len(TonalDescription().describe(hum, boxes).values)
    values = TonalDescription().for_detector(own).describe(hum, boxes).values
    assert np.median(values[:, 0]) == pytest.approx(0.75, abs=0.02)
    assert TonalDescription(own).for_detector(EnergyDetector()).detector == own
    with pytest.raises(UsageError, match="different tonal detectors"):
        TonalDescription(own).for_detector(TonalDetector(frame=32))
