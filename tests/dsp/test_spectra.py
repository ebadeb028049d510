import numpy as np
import pytest

from dunnock.dsp.frames import hann
from dunnock.dsp.logarithm import log_in_place
from dunnock.dsp.spectra import band_power, fft_size, power_spectra


def plain_power(samples, start, window, n_fft):
    places = np.arange(start, start + len(window))
    inside = (places >= 0) & (places < len(samples))
    frame = np.zeros(len(window))
    if inside.any():
        frame[inside] = samples[places[inside]] - samples[places[inside]].mean(dtype=np.float64)
    return np.abs(np.fft.rfft(frame * window, n_fft)) ** 2


@pytest.mark.parametrize("n_fft", [16, 32, 64, 128, 512, 1024, 8192])
def test_spectra_and_bands_match_numpy_also_beyond_the_ends(n_fft):
    random = np.random.default_rng(n_fft)
    samples = (random.standard_normal(3 * n_fft) + 3).astype(np.float32)
    window = hann(int(random.integers(n_fft // 2, n_fft + 1)))
    starts = random.integers(-2 * n_fft, 4 * n_fft, 37)
    bank = random.random((19, n_fft // 2 + 1)) * (random.random((19, n_fft // 2 + 1)) < 0.2)
    bank[3] = 0
    expected = np.array([plain_power(samples, start, window, n_fft) for start in starts])
    close = {"rtol": 1e-4, "atol": 1e-5 * expected.max()}
    np.testing.assert_allclose(power_spectra(samples, starts, window, n_fft), expected, **close)
    np.testing.assert_allclose(power_spectra(samples, starts, window, n_fft, bins=7), expected[:, :7], **close)
    np.testing.assert_allclose(band_power(samples, starts, window, n_fft, bank), expected @ bank.T, **close)


def test_a_frame_does_not_depend_on_its_company():
    samples = np.random.default_rng(0).standard_normal(5000).astype(np.float32)
    starts = np.arange(0, 4000, 100)
    together = power_spectra(samples, starts, hann(256), 256)
    assert (power_spectra(samples, starts[21:22], hann(256), 256) == together[21]).all()


@pytest.mark.parametrize("samples", [np.zeros(0), np.full(1000, 0.123)])
def test_silence_is_exactly_zero_whatever_its_offset(samples):
    assert not power_spectra(samples, np.array([-100, 0, 900]), hann(279), 512).any()
    assert power_spectra(samples, np.arange(0), hann(279), 512).shape == (0, 257)


def test_shapes_that_would_overrun_the_buffers_are_refused():
    assert [fft_size(length) for length in (1, 256, 256.5)] == [16, 256, 512]
    for length, n_fft in [(100, 200), (300, 256), (8, 8)]:
        with pytest.raises(ValueError, match="power of two"):
            power_spectra(np.zeros(999), np.arange(3), hann(length), n_fft)
    with pytest.raises(ValueError, match="129 bins"):
        band_power(np.zeros(999), np.arange(3), hann(256), 256, np.ones((4, 257)))


def test_the_quick_logarithm_is_numpys():
    values = np.exp(np.random.default_rng(0).uniform(-80, 80, 10_000) ** 3 / 6400).astype("f4")
    values[0] = 1
    logarithms = values.copy()
    log_in_place(logarithms)
    np.testing.assert_allclose(logarithms, np.log(values.astype(float)), rtol=5e-7)
