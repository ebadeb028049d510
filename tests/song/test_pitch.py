import numpy as np
import pytest

from dunnock.audio.clip import Clip
from dunnock.song.pitch import measure_pitch


def pitch(hz, harmonics, rate=48000, noise=0.02, band=(np.nan, np.nan), sweep=0):
    time_s = np.arange(int(0.3 * rate)) / rate
    phase = 2 * np.pi * hz * (time_s + sweep * (time_s - 0.15) ** 2 / 2)
    samples = noise * np.random.default_rng(0).standard_normal(len(time_s))
    samples += sum(level * np.sin(k * phase) for k, level in enumerate(harmonics, 1))
    return measure_pitch(Clip(np.float32(samples), rate), np.array([[0.1, 0.2, *band]]))[0]


@pytest.mark.parametrize("rate", [16000, 44100, 192000])
@pytest.mark.parametrize(
    ("hz", "harmonics"), [(440, [1]), (7013, [1]), (600, [0.1, 1, 0.1, 0.3]), (700, [0, 0.5, 1, 0.5]), (2345, [1, 0.5])]
)
def test_peak_is_the_strongest_harmonic_and_fundamental_the_first(hz, harmonics, rate):
    np.testing.assert_allclose(pitch(hz, harmonics, rate), [hz * (np.argmax(harmonics) + 1), hz], rtol=0.005)


def test_a_sweep_has_its_middle_frequency():
    assert pitch(4000, [1, 0.3], sweep=5)[1] == pytest.approx(4000, rel=0.02)


def test_the_box_limits_the_peak_but_not_the_fundamental():
    np.testing.assert_allclose(pitch(1000, [1, 0.5, 0.2], band=(2500, 3500)), [3000, 1000], rtol=0.005)
    np.testing.assert_allclose(pitch(40000, [1], 192000, band=(3e4, 5e4)), [40000, 40000], rtol=0.005)


def test_noise_has_no_fundamental_and_silence_no_peak():
    assert np.isnan(pitch(1000, [0], noise=1)).tolist() == [False, True]
    assert np.isnan(pitch(1000, [0], noise=0)).all()
    assert np.isnan(pitch(1000, [1], 16000, band=(9000, 12000))[0])
